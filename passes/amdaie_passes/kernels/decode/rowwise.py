"""A row-wise kernel on one token. Its operands pass through a chain's last reader.

The other cores are not started, and their streams go on filling with the next weights.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil, gcd, prod
from operator import mul

from amdaie_passes.integers import ceil_div, round_up
from amdaie_passes.kernels.decode.cascade import BURST_BYTES, Link
from amdaie_passes.kernels.decode.kernel import DecodeKernel
from amdaie_passes.kernels.decode.vector import PIECE, Piece, Port, VectorProgram
from amdaie_passes.kernels.decode.wiring import DecodePlan
from amdaie_passes.kernels.rowwise.kernel import Rowwise, View
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.tile import LANES, Builder, HostArray, Loops, Operand, Tiling, loop_sizes

_LEAST_PIECE = 32
_READER_BYTES = 700


@dataclass(frozen=True, eq=False)
class TokenRowwise(DecodeKernel):
    rowwise: Rowwise

    @staticmethod
    def of(rowwise: Rowwise) -> "TokenRowwise | None":
        is_static = all(each.type.has_static_shape() for each in rowwise.operands)
        return TokenRowwise(rowwise.function, rowwise) if is_static else None

    @property
    def operands(self) -> list[Operand]:
        return self.rowwise.operands

    @cached_property
    def _groups(self) -> list[Loops]:
        """These count the rows. One task can repeat an operand only along the outermost."""
        groups = filter(None, self.rowwise.nest)
        return sorted(groups, key=lambda g: sum(each.varies_with(g) for each in self.operands))

    @cached_property
    def _word(self) -> int:
        """A row is padded to a multiple of this, so that it is whole words of every operand."""
        return max(1, *(WORD_BYTES // view.column_bytes for view in self.rowwise.views if view.row))

    @cached_property
    def _sizes(self) -> list[int]:
        """Waves cut the first of these."""
        return [*map(self.size, self._groups), round_up(self.rowwise.width, self._word)]

    @cached_property
    def _reduces(self) -> bool:
        return len(self.rowwise.stages) > 1

    @property
    def misfit(self) -> str | None:
        views, rows = self.rowwise.views, sum(self._groups, ())
        if any(not view.row and view.operand.varies_with(rows) for view in views):
            return "an input has one number for each row"
        if self._reduces and self._groups and self.rowwise.width % LANES:
            return f"it reduces several rows whose width is no multiple of {LANES}"
        return None if prod(self._sizes) else "it is empty"

    @property
    def limiting_sizes(self) -> str:
        return f"rows of {self.rowwise.width} elements"

    @cached_property
    def _program(self) -> VectorProgram:
        def port(view: View) -> Port:
            return Port(view.operand.type.element_type, view.slots, view.interleaved, not view.row)

        kernel, piece = self.rowwise, max(_LEAST_PIECE, gcd(prod(self._sizes), PIECE))
        inputs, results = [*map(port, kernel.inputs)], [*map(port, kernel.results)]
        width = kernel.width if self._reduces else piece
        return VectorProgram(self.target, kernel.stages, inputs, results, width)

    def _step(self, plan: DecodePlan) -> int:
        """Say how far a wave goes along the first size. It is 0 if nothing fits."""
        (size, *inner), program = self._sizes, self._program
        most, unit = program.most_rows(plan), 1 if inner else program.width
        if self._reduces and not inner:
            return size * (most > 0)
        most = most * program.width // prod(inner) // unit
        units = ceil_div(size, unit)
        return most and unit * ceil_div(units, ceil_div(units, most))

    def _rows(self, plan: DecodePlan) -> int:
        if self._reduces and not self._groups:
            return 1
        return ceil_div(self._step(plan) * prod(self._sizes[1:]), self._program.width)

    def fits(self, plan: DecodePlan) -> bool:
        return self._step(plan) > 0

    def cycles(self, plan: DecodePlan) -> float:
        program, rows = self._program, self._rows(plan)
        objects = ceil_div(rows * program.row_bytes(program.inputs), plan.object_bytes)
        wave = (1 + objects) * self.object_cycles(plan) + program.cycles(rows)
        return ceil_div(self._sizes[0], self._step(plan)) * wave

    @property
    def program(self) -> Mapping[Hashable, int]:
        return self._program.program

    @property
    def reader_program(self) -> Mapping[Hashable, int]:
        return {"relay": _READER_BYTES}

    def emit(self, array: Builder, plan: DecodePlan) -> None:
        kernel, program = self.rowwise, self._program
        step, rows = self._step(plan), self._rows(plan)
        chain, place = divmod(plan.vector_core, plan.vector_cores)
        waves, sizes = ceil_div(self._sizes[0], step), loop_sizes(array, self.operands)
        tilings = map(self._tiling, kernel.views)
        staged = [each.stage(array, sizes, masked=[len(each.groups) - 1]) for each in tilings]
        bursts = array.parameter(program.input_bytes(array, rows) // BURST_BYTES, "bursts")
        given_rows = array.parameter(rows, "rows")

        with array.waves([waves], ceil(self.cycles(plan) / waves)) as (wave,):
            first = wave * step if waves > 1 else Polynomial.of(0)
            count = array.minimum(Polynomial.of(self._sizes[0]) - first, step)
            views = zip(kernel.views, staged, strict=True)
            pieces = [self._piece(view, host, first, count) for view, host in views]
            program.fetch(array, plan, chain, rows, pieces[: len(kernel.inputs)])
            program.store(array, plan.vector_core, rows, pieces[len(kernel.inputs) :])
            for core in (each for each in array.cores() if each["chain"] == chain):
                past_readers = core["link"] - plan.readers
                if past_readers == -1:
                    Link(core, plan).take(bursts * BURST_BYTES, None, sends=True)
                elif 0 <= past_readers < place:
                    Link(core, plan).forward(bursts * BURST_BYTES)
                elif past_readers == place:
                    program.run(Link(core, plan), given_rows)

    def _tiling(self, view: View) -> Tiling:
        """The fixed loops come first, then the rows, and the columns."""
        groups = [*((loop,) for loop in view.fixed), *self._groups, view.row]
        groups = [group if view.operand.varies_with(group) else () for group in groups]
        columns = self._word if view.row else max(1, WORD_BYTES // view.column_bytes)
        return Tiling(view.operand, groups, [*[1] * (len(groups) - 1), columns * view.interleaved])

    def _piece(self, view: View, host: HostArray, first: Polynomial, count: Polynomial) -> Piece:
        fixed = sum(map(mul, host.strides, view.fixed.values()), Polynomial.of(0))
        if not view.row:
            return Piece(host.fifo, [(fixed, host.sizes[-1], 1)])
        *strides, _ = host.strides[len(view.fixed) :]
        *counts, columns = count, *self._sizes[1:]
        start = fixed + first * (strides[0] if strides else view.interleaved)
        rows = [(0, size, stride) for size, stride in zip(counts, strides, strict=True)]
        return Piece(host.fifo, [*rows, (start, Polynomial.of(columns) * view.interleaved, 1)])
