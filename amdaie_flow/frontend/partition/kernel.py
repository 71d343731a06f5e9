"""What every kind of kernel tells the host module: its text, and the memory that it works on."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from amdaie_flow.frontend.reading.extent import ZERO, Extent, static_sum
from amdaie_flow.frontend.reading.nest import Loop
from amdaie_flow.frontend.reading.view import Run, contiguous
from amdaie_flow.runtime.dispatch import Kind


@dataclass(frozen=True)
class Memref:
    """An argument of a kernel."""

    element_type: str
    root: ir.Value | None
    """The tensor or scalar that it views. None for a result."""
    offset: tuple[Extent, ...]
    """The terms of a sum."""
    runs: tuple[Run, ...]
    loops: tuple[int, ...]
    shape: tuple[int | None, ...]
    """A size is static if any argument of the same loop has it so."""

    @staticmethod
    def walked_by(
        nest: Sequence[Loop],
        runs: Sequence[Run | None],
        element_type: str,
        root: ir.Value | None = None,
        offset: tuple[Extent, ...] = (),
    ) -> "Memref":
        """With a dimension for each loop that moves it, in the order of memory."""
        moving = {loop: run for loop, run in enumerate(runs) if run and run.stride != ZERO}
        loops = tuple(sorted(moving, key=lambda loop: -moving[loop].stride.estimate))
        return Memref(
            stored_type(element_type),
            root,
            offset,
            tuple(moving[loop] for loop in loops),
            loops,
            tuple(static_size(nest[loop]) for loop in loops),
        )

    @property
    def type(self) -> str:
        shaped = "x".join((*map(_number, self.shape), self.element_type))
        if not self.offset and list(self.runs) == contiguous([run.size for run in self.runs]):
            return f"memref<{shaped}>"
        strides = ", ".join(_number(run.stride.static) for run in self.runs)
        offset = _number(static_sum(self.offset))
        return f"memref<{shaped}, strided<[{strides}], offset: {offset}>>"


@dataclass(frozen=True)
class Kernel:
    kind: Kind
    text: str
    """A `func.func` of stage `dispatch`, from the bracket after its name."""
    arguments: tuple[Memref, ...]
    macs: Extent
    replaces: tuple[ir.Operation, ...]
    """In order. The call takes the place of the last."""
    results: tuple[ir.Value, ...]
    """The values that its result arguments stand for."""
    result_sizes: tuple[Extent, ...]


def stored_type(type_name: str) -> str:
    """IREE keeps a boolean in a byte."""
    return "i8" if type_name == "i1" else type_name


def static_size(loop: Loop) -> int | None:
    return next((run.size.static for run in loop if run.size.static is not None), None)


def _number(value: int | None) -> str:
    return "?" if value is None else str(value)
