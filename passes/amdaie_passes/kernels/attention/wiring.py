"""An attention's cores, streams and buffers.

Each split of each key head has a stream of K and a stream of V, broadcast to its `q_cores`. The
splits that hold the same queries form a chain along a row of the array. The queries are broadcast
to it, and partial results move down its cascade. Q is a core's third input, and a mask its fourth.
"""

from math import prod

import numpy as np
from xdsl.dialects.builtin import bf16, f32

from amdaie_passes.integers import ceil_div
from amdaie_passes.kernels.attention.kernel import Attention, KeyOperand
from amdaie_passes.kernels.attention.plan import AttentionPlan
from amdaie_passes.tile import (
    LANES,
    Buffer,
    Operand,
    PerPlan,
    Stream,
    Tiling,
    Wiring,
    output_stream,
    strips,
)

RESULT_COLUMNS = 16
"""An object that leaves a core has this many. Every width is a multiple of it."""


def wiring(attention: Attention, plan: AttentionPlan) -> Wiring:
    grid, steps = plan.grid, ceil_div(max(1, attention.size(attention.keys)), plan.keys_per_step)
    inputs = [
        Stream(
            key_tile(attention, plan, operand),
            operand.oriented(plan.n, operand.width),
            split=("q_group", "kv_head", "kv_split"),
            per_wave=steps,
            separate=("q_group",),
        )
        for operand in (attention.key, attention.value)
    ]
    queries = query_tile(attention, plan)
    inputs.append(Stream(queries, (plan.m, attention.key.width), grid.chain_axes))
    if attention.mask:
        inputs.append(_mask_stream(attention, plan, attention.mask, steps))
    output, private = result_stream(attention, plan), softmax_buffers(attention, plan)
    waves = prod(wave_counts(attention, plan))
    return Wiring(grid, inputs, output, private, attention.stack_bytes, waves)


def key_tile(attention: Attention, plan: AttentionPlan, operand: KeyOperand) -> Buffer:
    """A tile of K or of V has its rows as in the host's memory."""
    name = "keys" if operand is attention.key else "values"
    width = attention.mac.k if attention.is_k_contiguous(operand) else attention.mac.n
    return strips(name, bf16, *operand.oriented(plan.n, operand.width), width, plan.depth)


def query_tile(attention: Attention, plan: AttentionPlan) -> Buffer:
    """Queries lie in chunks shaped like a key tile, so that K's connection can carry them as is."""
    rows = np.minimum(plan.m, plan.n)
    chunk = strips("queries", bf16, rows, attention.key.width, attention.mac.k)
    return chunk.stacked(plan.m // rows)


def _mask_stream(attention: Attention, plan: AttentionPlan, mask: Operand, steps: int) -> Stream:
    """A mask that is the same for all queries is repeated only until it fills a vector."""
    width, has_rows = attention.mac.n, mask.varies_with(attention.queries)
    tile = strips(
        "masks", mask.type.element_type, plan.m if has_rows else LANES // width, plan.n, width
    )
    varies = {"q_head": mask.varies_with(attention.query_heads), "q_tile": has_rows}
    return Stream(
        tile.stacked(plan.mask_steps),
        (plan.mask_steps, plan.m if has_rows else 1, plan.n),
        split=tuple(axis for axis in plan.grid.axes if varies.get(axis, True)),
        per_wave=ceil_div(steps, plan.mask_steps),
    )


def result_stream(
    attention: Attention, plan: AttentionPlan, separate: tuple[str, ...] = ()
) -> Stream:
    tile = RESULT_COLUMNS // attention.mac.n, plan.m, attention.mac.n
    width, size = attention.value.width, attention.result.element_bytes
    return output_stream("result", plan.grid, tile, width, size, separate=separate)


def softmax_buffers(attention: Attention, plan: AttentionPlan) -> list[Buffer]:
    mac = attention.mac
    return [
        strips("scores", f32, plan.m, plan.n, mac.n),
        strips("probs", bf16, plan.m, plan.n, mac.k),
        strips("accumulator", f32, plan.m, attention.value.width, mac.n),
        strips("row_state", f32, plan.m, 2 * mac.n, mac.n),
    ]


def tilings(attention: Attention, plan: AttentionPlan) -> list[Tiling]:
    """The queries are as wide as the keys, and the result as the values."""

    def by_rows(operand: Operand, loops: tuple[int, ...], multiple: PerPlan) -> Tiling:
        return Tiling(operand, [*attention.row_loops, loops], [*plan.block, multiple])

    def by_keys(each: KeyOperand) -> Tiling:
        heads = attention.batches, attention.key_heads
        loops = each.oriented(attention.keys, (each.width_loop,))
        multiples = each.oriented(plan.keys_per_step, each.width)
        return Tiling(each.operand, [*heads, *loops], [1, plan.key_heads, *multiples])

    key, value, masks = attention.key, attention.value, []
    if attention.mask:
        _, groups, multiples = Tiling(attention.mask, attention.row_loops, plan.block).broadcast()
        run = plan.mask_steps * plan.keys_per_step
        masks.append(Tiling(attention.mask, [*groups, attention.keys], [*multiples, run]))
    return [
        by_rows(attention.query, (key.width_loop,), key.width),
        by_keys(key),
        by_keys(value),
        *masks,
        by_rows(attention.result, (value.width_loop,), value.width),
    ]


def wave_counts(attention: Attention, plan: AttentionPlan) -> list[PerPlan]:
    pairs = zip(attention.row_loops, plan.block, strict=True)
    return [ceil_div(max(1, attention.size(group)), step) for group, step in pairs]
