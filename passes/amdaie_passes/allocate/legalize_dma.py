"""Rewrite each access pattern on a tile into the dimensions that its BDs will have.

    npu.circular_dma_cpy_nd %c([] [] [], [0, 1, 0, 0] [1, 1, 2048, 8] [16384, 16384, 8, 1])
    ->
    npu.circular_dma_cpy_nd %c([] [] [], [16384] [16384] [1])

Dimensions merge where they can, and split where a size overflows its field. What one BD cannot
say is left in leading dimensions, which become a chain of BDs. The addresses never change.
"""

from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import Level, NpuCircularDmaCopyOp, connection_of, fifo_type
from amdaie_passes.dialects.amdaie.queries import describe_fifo, walk_of
from amdaie_passes.dialects.elements import element_bytes
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import rewrite_once
from amdaie_passes.integers import largest_divisor
from amdaie_passes.patterns.fitting import fit
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Dimension, Pattern, contiguous
from amdaie_passes.patterns.units import in_bytes, in_units
from amdaie_passes.target import TileKind
from amdaie_passes.target.description import WORD_BYTES

_LARGEST_SIZE_IN_MLIR_AIE = 512
"""Its verifier refuses larger dimensions, the outermost too, though the hardware takes them."""


class LegalizeDma(ModulePass):
    name = "amdaie-legalize-dma"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite_once(op, _LegalizeWalks())


class _LegalizeWalks(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: NpuCircularDmaCopyOp, rewriter: PatternRewriter, /) -> None:
        connection = connection_of(op.connection)
        target = _legal(connection.target, op.target_slice, op)
        source = _legal(connection.source, op.source_slice, op)
        legal = NpuCircularDmaCopyOp(op.connection, target, source)
        legal.location = op.location
        rewriter.replace(op, legal)


def _legal(fifo: SSAValue, part: Slice, op: Operation) -> Slice:
    if fifo_type(fifo).level is Level.L3:
        return Slice()
    starts, each = descriptors(fifo, walk_of(fifo, part, op), op)
    walk = Pattern(starts.offset, starts.dimensions + each.dimensions)
    is_whole = walk == contiguous(fifo_type(fifo).memref.element_count())
    return Slice() if is_whole else Slice.of(walk)


def descriptors(
    fifo: SSAValue, walk: Pattern[int], op: Operation
) -> tuple[Pattern[int], Pattern[int]]:
    """Return where the BDs for `walk` start in an object, and what each visits, in elements."""
    unit, name = element_bytes(fifo_type(fifo).memref), describe_fifo(fifo)
    kind = TileKind.CORE if fifo_type(fifo).level is Level.L1 else TileKind.MEMORY
    limits = target_of(op).tiles[kind].dma
    limits = replace(limits, max_size=min(limits.max_size, _LARGEST_SIZE_IN_MLIR_AIE))
    if (words := in_units(in_bytes(walk, unit), WORD_BYTES)) is None or unit > WORD_BYTES:
        raise OpError(
            op, f"DMAs move aligned words of {WORD_BYTES} bytes, unlike this walk of {name}"
        )
    starts, each = fit(words, limits)
    per_word = WORD_BYTES // unit
    if per_word > 1 and (not each.dimensions or each.dimensions[-1].stride != 1):
        # Elements within a word take a dimension in the IR, so leave one for them.
        starts, each = fit(words, replace(limits, dimensions=limits.dimensions - 1))
        each = Pattern(0, (*each.dimensions, Dimension(1, 1)))
    if starts.length > len(limits.bds_of(0)):
        raise OpError(
            op,
            f"this walk of {name} needs {starts.length} BDs of {limits.dimensions} dimensions;"
            f" a {kind.value} tile's channel has {len(limits.bds_of(0))}",
        )
    inner = [Dimension(size, stride * per_word) for size, stride in each.dimensions]
    if 1 < len(inner) < limits.dimensions and inner[0].size > limits.max_size:
        size, stride = inner[0]
        part = largest_divisor(size, limits.max_size)
        inner[:1] = [Dimension(size // part, stride * part), Dimension(part, stride)]
    if per_word > 1:
        inner[-1] = Dimension(inner[-1].size * per_word, 1)
    outer = ((size, stride * per_word) for size, stride in starts.dimensions)
    return Pattern.of(starts.offset * per_word, *outer), Pattern(0, tuple(inner))
