"""A matmul's right operand may travel packed: as codes with their scales, or as bfp16.

The host packs it once, in blocks that suit every plan. It is then a matrix of plain bytes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

from xdsl.dialects.builtin import MemRefType, i8
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer
from amdaie_passes.dialects.amdaie import DequantizeOp, EncodeOp
from amdaie_passes.integers import ceil_div
from amdaie_passes.patterns.polynomial import Index
from amdaie_passes.tile import HostArray, Loops, Operand, PerPlan, Tiling
from amdaie_passes.weight_formats import BlockFloatFormat, WeightFormat


@dataclass(frozen=True)
class PackedWeights:
    operand: Operand
    """These are the weights as the matmul sees them."""
    loops: tuple[Loops, Loops]
    sizes: tuple[int, int]
    """Both pairs are for N and K."""

    @property
    def dequantize(self) -> DequantizeOp | None:
        return dequantize_of(self.operand)

    @property
    def format(self) -> WeightFormat:
        return self.dequantize.format if self.dequantize else BlockFloatFormat()

    @property
    def blocks(self) -> tuple[int, int]:
        """Count the rows of blocks, and the blocks in each."""
        outputs, depth = self.sizes
        return ceil_div(outputs, self.format.columns), ceil_div(depth, self.format.depth)

    def in_bytes(self, outputs: PerPlan, depth: PerPlan) -> tuple[PerPlan, PerPlan]:
        """Turn a size or a position in whole blocks into one in the matrix of bytes."""
        format = self.format
        return outputs // format.columns, depth // format.depth * format.block_bytes

    def stage(
        self, writer: Writer, loop_sizes: Mapping[int, Index], multiples: Sequence[int]
    ) -> HostArray:
        """Return one batch of the matrix of bytes, padded to `multiples` of both its sizes."""
        rows, count = self.blocks
        shape = rows, count * self.format.block_bytes
        encode = EncodeOp(*self._encoding(writer, loop_sizes), MemRefType(i8, shape))
        packed = Operand(writer.value(encode, "packed"), (0, 1))
        tiling = Tiling(packed, [(), (0,), (1,)], [1, *multiples])
        return tiling.stage(writer, dict(enumerate(shape)))

    def _encoding(
        self, writer: Writer, loop_sizes: Mapping[int, Index]
    ) -> tuple[Sequence[SSAValue], str, Sequence[int]]:
        if (op := self.dequantize) is None:
            whole_blocks = Tiling(
                self.operand, self.loops, [self.format.columns, self.format.depth]
            )
            return [whole_blocks.staged(writer, loop_sizes)], "bfp16", ()
        axis = -1 if op.axis is None else op.axis
        layout = op.group_size or self.sizes[1], axis, op.high_nibble_first is not None
        parameters = map(int, (*self.sizes, *layout, *astuple(op.format)))
        return [op.codes, op.scales, op.offsets or op.scales], "codes", [*parameters]


def dequantize_of(operand: Operand) -> DequantizeOp | None:
    return operand.value.owner if isinstance(operand.value.owner, DequantizeOp) else None
