"""What one core does for a tile of queries: an online softmax over its keys, then the merge."""

from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, UnitAttr, f32, i64
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, SSAValue

from amdaie_passes.building import Writer, type_of
from amdaie_passes.dialects import amdaie
from amdaie_passes.kernels.attention.kernel import Attention
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.kernels.attention.sweep import Bounds, Sweep
from amdaie_passes.kernels.attention.wiring import RESULT_COLUMNS
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.tile import Core, strips


class KeyTiles(Protocol):
    """Where a core's tiles come from. In each step it asks for these, in this order."""

    def keys(self, core: Core, bounds: Bounds) -> SSAValue: ...
    def values(self, core: Core) -> SSAValue: ...


class OnlineSoftmax:
    """Call `attend` for one source of keys or for several, and then `finish`."""

    def __init__(
        self,
        core: Core,
        attention: Attention,
        plan: AttentionPlan,
        queries: Callable[[], SSAValue],
        rows_per_query: int = 1,
    ) -> None:
        self._rows_per_query = rows_per_query
        self._core, self._attention, self._plan = core, attention, plan
        self._scale = attention.op.scale if attention.softmax_scales else FloatAttr(1.0, f32)
        self._partial = core.private("accumulator"), core.private("row_state")
        core.run(amdaie.SoftmaxResetOp, *self._partial)
        self._queries = queries()

    def attend(
        self,
        sweep: Sweep,
        source: KeyTiles,
        masks: SSAValue | None = None,
        *,
        skips_unseen: bool = True,
    ) -> None:
        """`masks` has a tile for each step from 0 on.

        The tiles are broadcast, so a core takes even those that it has no use for. To skip the work
        on them costs a test in every step.
        """
        core, attention, plan = self._core, self._attention, self._plan
        queries = plan.m // self._rows_per_query
        folds = IntegerAttr(self._rows_per_query, i64) if self._rows_per_query > 1 else None
        first_query = sweep.first_query + core["q_tile"] * queries
        with core.loop(sweep.first, sweep.stop, "step") as step:
            bounds = sweep.bounds.within(first_query, sweep.key_at(step, plan, core["kv_split"]))
            is_seen = self._is_seen(bounds, queries) if skips_unseen else None
            keys, scores = source.keys(core, bounds), core.private("scores")
            with core.when(is_seen):
                form = attention.microkernel(attention.key)
                core.matmul("qk_matmul", form, self._queries, keys, scores, from_zero=True)

            probs = core.private("probs")
            with core.when(is_seen):
                if attention.modifies_scores:
                    mask = [core.part(masks, type_of(masks).get_shape()[1:], step)] if masks else []
                    core.map("score_mod", score_mod_of(attention), [scores, *mask], scores)
                operands = scores, probs, *self._partial, *map(core.index, bounds)
                fast = UnitAttr() if attention.is_fast else None
                properties = {"scale": self._scale, "fast": fast, "rows_per_query": folds}
                core.run(amdaie.SoftmaxStepOp, *operands, **properties)

            values = source.values(core)
            with core.when(is_seen):
                form = attention.microkernel(attention.value)
                core.matmul("pv_matmul", form, probs, values, self._partial[0])

    def _is_seen(self, bounds: Bounds, queries: int) -> SSAValue:
        core = self._core
        first, stop = bounds.seen_keys(core, Polynomial.of(0), queries)
        stop = core.minimum(stop, self._plan.n)
        return core.value(arith.CmpiOp(core.index(first), core.index(stop), "slt"), "is_seen")

    def finish(self) -> None:
        core, attention, (accumulator, row_state) = self._core, self._attention, self._partial
        if not core.is_first:
            core.run(amdaie.SoftmaxMergeOp, accumulator, row_state, scale=self._scale)
        if not core.is_last:
            core.run(amdaie.SoftmaxSendOp, accumulator, row_state)
            return
        core.run(amdaie.SoftmaxInvertOp, row_state, nan_if_empty=attention.op.nan_if_empty)
        element = attention.result.type.element_type
        leaving = strips("result", element, self._plan.m, RESULT_COLUMNS, attention.mac.n)
        with core.loop(0, attention.value.width // RESULT_COLUMNS) as number:
            part = core.part(accumulator, leaving.shape, number)
            core.run(amdaie.SoftmaxNormalizeOp, part, row_state, core.write("result", leaving.type))


@lru_cache(maxsize=1)
def score_mod_of(attention: Attention) -> Block:
    """Build a body that takes the unscaled score, and the mask's element if there is one."""
    op = attention.op
    block = Block(arg_types=[*(op.score_mod.block.arg_types if op.score_mod else [f32]), f32])
    writer = Writer(block)
    score: SSAValue = block.args[0]
    if not attention.softmax_scales and op.scale.value.data != 1:
        score = writer.value(arith.MulfOp(score, writer.value(arith.ConstantOp(op.scale))))
    if op.score_mod:
        *ops, end = op.score_mod.block.ops
        inputs = [score, *block.args[1:-1]]
        copies: dict[SSAValue, SSAValue] = dict(zip(op.score_mod.block.args, inputs, strict=True))
        block.add_ops(each.clone(copies) for each in ops)
        score = copies[end.operands[0]]
    block.add_op(YieldOp(score))
    return block
