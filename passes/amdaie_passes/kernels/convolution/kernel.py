"""A convolution is a matmul whose left operand is read through windows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

from xdsl.dialects.builtin import IntegerType

from amdaie_passes.control.filters import FEW_CHANNELS, PIXEL_BYTES, Axis, table_bytes
from amdaie_passes.dialects.amdaie import ConvolutionOp
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.integers import round_up
from amdaie_passes.kernels.matmul.kernel import Matmul, Need
from amdaie_passes.kernels.matmul.wiring import strip_width
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target.description import WORD_BYTES
from amdaie_passes.target.epilogue_costs import op_cost
from amdaie_passes.tile import Loops, Operand

BATCH, Y, X, GROUP, FILTER, IMAGE_Y, IMAGE_X, CHANNEL, TAP_Y, TAP_X = range(10)
"""These number the loops."""

_LOOPS_BYTES = 5000
_WINDOW_BYTES = 800
_TAP_BYTES = 700
_EPILOGUE_BYTES = 350
"""An epilogue takes this besides its ops, when it is compiled for size as a long program is."""


@dataclass(frozen=True, eq=False)
class Convolution(Matmul):
    """`lhs` is the image. A pool has no filter, and its `rhs` only stands in for one."""

    op: ConvolutionOp

    @property
    def operands(self) -> list[Operand]:
        return [self.lhs.operand, *self.filters, *self.epilogue_operands, *self.results]

    @property
    def filters(self) -> list[Operand]:
        return [self.rhs.operand] if self.op.filter else []

    def guess(self, loop: int) -> int:
        return 1

    @cached_property
    def is_depthwise(self) -> bool:
        """Each channel of the output comes from its own of the image, so no MAC block applies."""
        return self.size((CHANNEL, FILTER)) == 1 and (self.size((GROUP,)) > 1 or not self.filters)

    @property
    def groups(self) -> Loops:
        """Each of these has waves of its own."""
        return () if self.is_depthwise else (GROUP,)

    @property
    def output_channels(self) -> Loops:
        return (GROUP, FILTER) if self.is_depthwise else (FILTER,)

    @property
    def chunk(self) -> int:
        return PIXEL_BYTES // self.lhs.operand.element_bytes

    @property
    def work(self) -> int:
        """Count the taps of all outputs, for each channel that they read."""
        return self.size((BATCH, Y, X, GROUP, FILTER, CHANNEL)) * prod(self.op.window.get_values())

    # The windows.

    @cached_property
    def _declared_axes(self) -> list[Axis]:
        op, sizes = self.op, (self.size((loop,)) for loop in (IMAGE_Y, IMAGE_X))
        lists = (each.get_values() for each in (op.window, op.strides, op.dilations, op.padding))
        return [*map(Axis, sizes, *lists)]

    @cached_property
    def folded_pitch(self) -> int | None:
        """An image of few channels is read with a whole row of the window as each pixel's channels.

        Its pixels then lie this many elements apart, so that each window starts on a word.
        """
        x, channels = self._declared_axes[1], self.size((CHANNEL,))
        is_inside = not x.padding and (self.size((X,)) - 1) * x.stride + x.taps <= x.size
        is_row = is_inside and x.taps > 1 and x.dilation == 1
        if self.is_depthwise or self.size((GROUP,)) > 1 or channels >= FEW_CHANNELS or not is_row:
            return None
        word = WORD_BYTES // self.lhs.operand.element_bytes
        return round_up(channels, word) if x.stride * channels % word else channels

    @cached_property
    def axes(self) -> tuple[Axis, Axis]:
        y, x = self._declared_axes
        return y, Axis(self.size((X,)), taps=1) if self.folded_pitch else x

    @property
    def x_step(self) -> int:
        """One step along the second of `axes` passes this many pixels."""
        return self._declared_axes[1].stride if self.folded_pitch else 1

    @cached_property
    def channels(self) -> int:
        """The cores see this many channels at each tap."""
        if self.folded_pitch:
            return self.folded_pitch * self.size((TAP_X,))
        return self.size((GROUP,) if self.is_depthwise else (CHANNEL,))

    # The epilogue.

    def need_of(self, operand: Operand) -> Need:
        return Need.TILE if operand.varies_with((BATCH, Y, X)) else Need.ROW

    @cached_property
    def tile_operands(self) -> Sequence[Operand]:
        return [each for each in self.epilogue_operands if self.need_of(each) is Need.TILE]

    @cached_property
    def row_operands(self) -> Sequence[Operand]:
        return [each for each in self.epilogue_operands if self.need_of(each) is Need.ROW]

    @cached_property
    def packed(self) -> None:
        """Filters have a packing of their own."""

    # The cores' code.

    @cached_property
    def mac_kind(self) -> str:
        """A pool of f32 multiplies nothing, but shapes its tiles like those of bf16."""
        kind = super().mac_kind
        return kind if kind in self.target.mac_shapes else "bf16"

    @property
    def has_extra_inputs(self) -> bool:
        return False

    def family(self, strategy: ReuseStrategy) -> Hashable:
        return self.mac.n, self.accumulator_type

    # Kernels that agree in one of these keys share that part of the program.

    @property
    def product_key(self) -> Hashable:
        pooling = len(self.filters), bool(self.op.maximum)
        return self.element_type, self.microkernel, self.is_depthwise, pooling

    @property
    def operands_key(self) -> Hashable:
        return tuple(
            (each.type.element_type, strip_width(self, each)) for each in self.tile_operands
        )

    @cached_property
    def epilogue_key(self) -> Hashable:
        needs = tuple(map(self.need_of, self.epilogue_operands))
        return needs, self.operands_key, table_bytes(self.axes), fingerprint(self.epilogue.body)

    @cached_property
    def program(self) -> Mapping[Hashable, int]:
        product = (
            _TAP_BYTES if self.is_depthwise else self.microkernel_cycles.program_bytes * 2 // 3
        )
        has_integers = any(isinstance(r.type.element_type, IntegerType) for r in self.results)
        ops = sum(op_cost(op.name, has_integers).program_bytes for op in self.epilogue.body.ops)
        return {
            "loops": _LOOPS_BYTES,
            self.element_type: _WINDOW_BYTES,
            self.product_key: product,
            self.operands_key: len(self.tile_operands) * _WINDOW_BYTES,
            self.epilogue_key: len(self.results) * _EPILOGUE_BYTES + ops,
        }
