"""A core reads the geometry of its convolution from the header that came with the filters."""

from dataclasses import dataclass

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, i32
from xdsl.ir import Attribute, SSAValue

from amdaie_passes.building import Number, memref_type, type_of
from amdaie_passes.control.filters import ENTRY_WORDS, Entry, Word
from amdaie_passes.dialects.amdaie import Level
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import Core

Y_AXIS, X_AXIS = range(2)


@dataclass(frozen=True)
class Header:
    core: Core
    memory: SSAValue

    def __getitem__(self, place: Number) -> Polynomial:
        return Polynomial.of(self.core.value(arith.IndexCastOp(self.load(place, i32), IndexType())))

    def load(self, place: Number, element: Attribute) -> SSAValue:
        core, words = self.core, type_of(self.memory).element_count() // 4
        table = core.view(self.memory, memref_type(element, [words], Level.L1))
        place = int(place) if isinstance(place, Word) else place
        return core.value(memref.LoadOp.get(table, [core.index(place)]))

    def of_group(self, field: Entry, axis: int, group: Number) -> Polynomial:
        return self[Polynomial.of(group) * ENTRY_WORDS + (Word.ENTRIES + field + axis)]

    def own_chunk(self, chunk: Number) -> Polynomial:
        """Count a chunk of the column's from the first of this core's."""
        return Polynomial.of(chunk) - self[Word.FIRST_CHUNK]


def is_below(core: Core, number: Number, limit: Number) -> SSAValue:
    """Test that the number is from zero up to the limit."""
    return core.value(arith.CmpiOp(core.index(number), core.index(limit), "ult"))
