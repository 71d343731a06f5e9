"""A kernel of stage `dispatch` that is an attention, with its loops sorted for the array."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import gcd, inf
from typing import TypeVar

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, bf16, f32, i8
from xdsl.ir import Block, BlockArgument

from amdaie_passes.control.layout import padded
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import AttentionOp, LoopRole
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target import MacShape
from amdaie_passes.target.attention_costs import AttentionCosts, attention_costs
from amdaie_passes.target.epilogue_costs import Cost, epilogue_cost, epilogue_stack_bytes
from amdaie_passes.tile import Kernel, Loops, MicroKernel, Operand, PerPlan
from amdaie_passes.tile.operand import static_loop_sizes

_T = TypeVar("_T")

UNBOUNDED = 2**29
"""No key is this far from a query, yet positions can be added to it in a core's 32 bits."""

_WIDTH_MULTIPLE = 16
_FEW_QUERIES = 16
_USUAL_LENGTH = 1024
"""Plans assume this for a number of queries or keys that is known only at run time."""


@dataclass(frozen=True)
class KeyOperand:
    """K and V each have a row of `width` numbers for each key."""

    operand: Operand
    width_loop: int
    width: int
    """It is padded to whole vectors."""
    is_transposed: bool
    """The keys, not the width, are contiguous in memory."""

    def oriented(self, keys: _T, width: _T) -> tuple[_T, _T]:
        """Order a pair as the operand's rows and columns in the host's memory."""
        return (width, keys) if self.is_transposed else (keys, width)


@dataclass(frozen=True, eq=False)
class Attention(Kernel):
    op: AttentionOp
    query: Operand
    key: KeyOperand
    value: KeyOperand
    mask: Operand | None
    result: Operand
    batches: Loops
    key_heads: Loops
    """This batch loop, if there is one, is spread over the array. `batches` are the others."""
    query_heads: Loops
    """These share a key head."""
    queries: Loops
    keys: Loops

    @property
    def operands(self) -> list[Operand]:
        masks = [self.mask] if self.mask else []
        return [self.query, self.key.operand, self.value.operand, *masks, self.result]

    @property
    def row_loops(self) -> list[Loops]:
        """The waves count through these."""
        return [self.batches, self.key_heads, self.query_heads, self.queries]

    def guess(self, loop: int) -> int:
        return _USUAL_LENGTH if loop in self.queries[-1:] + self.keys else 1

    @cached_property
    def band(self) -> tuple[int, int] | None:
        """A seen key's position exceeds its query's by at least and at most this."""
        return _band(self.op, static_loop_sizes(self.operands))

    @property
    def has_fixed_keys(self) -> bool:
        """Tell whether every wave goes through the same keys, whose number is known."""
        return self.band is None and self.keys[0] in static_loop_sizes(self.operands)

    def lies_evenly(self, queries: PerPlan) -> PerPlan:
        """Tell whether, once staged, each query head starts this many queries after the last."""
        layout, loops = self.query.layout, self.query_heads + self.queries
        if layout is None or len(loops) != 2:
            return False
        head, query = (layout.strides[self.query.loops.index(loop)] for loop in loops)
        size = self.size(self.queries)
        return (size < queries) | ((size == queries) & (head == size * query))

    # The cores' code.

    @property
    def _mac_kind(self) -> str:
        return "bfp16" if self.is_fast and "bfp16" in self.target.mac_shapes else "bf16"

    @cached_property
    def mac(self) -> MacShape:
        return self.target.mac_shapes[self._mac_kind]

    def is_k_contiguous(self, operand: KeyOperand) -> bool:
        """Tell whether the matmul with K or V sums along its rows."""
        return operand.is_transposed == (operand is self.value)

    def microkernel(self, operand: KeyOperand) -> MicroKernel:
        layouts = True, self.is_k_contiguous(operand)
        return MicroKernel(self.mac, layouts, uses_block_float=self._mac_kind == "bfp16")

    @property
    def modifies_scores(self) -> bool:
        return self.op.score_mod is not None or not self.softmax_scales

    @property
    def softmax_scales(self) -> bool:
        """The softmax applies an ordinary scale for nothing, if that may follow the score_mod."""
        score_mod, is_ordinary = self.op.score_mod, 2**-100 < self.op.scale.value.data < 2**100
        return is_ordinary and (score_mod is None or _only_hides(score_mod.block))

    @cached_property
    def costs(self) -> AttentionCosts:
        return attention_costs(self.target, fast=self.is_fast)

    @property
    def _score_mod_ops(self) -> list[str]:
        ops = list(self.op.score_mod.ops)[:-1] if self.op.score_mod else []
        return [op.name for op in ops] + ([] if self.softmax_scales else ["arith.mulf"])

    @cached_property
    def score_mod_cost(self) -> Cost:
        if not self.modifies_scores:
            return Cost(0, 0)
        return epilogue_cost(self.target, self._score_mod_ops, exact=False, narrow=False)

    @property
    def stack_bytes(self) -> int:
        return max(self.mac.stack_bytes, epilogue_stack_bytes(self.target, self._score_mod_ops))

    # Sharing a configuration. Lengths, heads and the band reach the cores at run time.

    @property
    def has_extra_inputs(self) -> bool:
        return True

    def obstacle(self, strategy: ReuseStrategy) -> str | None:
        if strategy is ReuseStrategy.REPROGRAM:
            return "its queries come before the keys, whose channels they would take"
        if not self.has_fixed_keys or not self.size(self.keys):
            return "its keys differ from wave to wave, or their number is dynamic"
        return None

    def family(self, strategy: ReuseStrategy) -> Hashable:
        op, mask = self.op, self.mask
        return (
            *((operand.width, operand.is_transposed) for operand in (self.key, self.value)),
            mask and (mask.type.element_type, mask.varies_with(self.queries)),
            self.result.type.element_type,
            op.scale,
            op.score_mod and fingerprint(op.score_mod),
            op.nan_if_empty,
            # A chain of packets holds a whole wave, so the number of keys is part of it.
            strategy is ReuseStrategy.PACKET and self.size(self.keys),
        )

    @cached_property
    def program(self) -> Mapping[Hashable, int]:
        size = self.costs.core_bytes + self.score_mod_cost.program_bytes
        return {self.family(ReuseStrategy.COMBINE): size}

    @property
    def limiting_sizes(self) -> str:
        return f"keys of width {self.key.width} and values of width {self.value.width}"


def match_attention(function: func.FuncOp) -> Attention | None:
    op = next((op for op in function.walk() if isinstance(op, AttentionOp)), None)
    if op is None:
        return None
    _check(function, op)
    operands = [Operand(value, op.loops_of(index)) for index, value in enumerate(op.operands)]
    query, key, value, *masks, result = operands
    sizes = static_loop_sizes(operands)

    def loops(role: LoopRole) -> Loops:
        return tuple(loop for loop in op.loops(role) if sizes.get(loop) != 1)

    def key_operand(operand: Operand, role: LoopRole) -> KeyOperand:
        (loop,) = op.loops(role)
        if loop not in sizes:
            raise OpError(op, "the widths of keys and values must be known when compiling")
        is_transposed = operand.contiguous_loop in op.loops(LoopRole.KEY)
        return KeyOperand(operand, loop, padded(sizes[loop], _WIDTH_MULTIPLE), is_transposed)

    batches, columns = loops(LoopRole.BATCH), target_of(op).columns
    key_heads = tuple(sorted(batches, key=lambda loop: gcd(sizes.get(loop, 1), columns))[-1:])
    queries = _queries(op, loops(LoopRole.ROW), sizes)
    return Attention(
        function,
        op,
        query,
        key_operand(key, LoopRole.KEY_WIDTH),
        key_operand(value, LoopRole.VALUE_WIDTH),
        masks[0] if masks else None,
        result,
        batches=tuple(loop for loop in batches if loop not in key_heads),
        key_heads=key_heads,
        query_heads=tuple(loop for loop in loops(LoopRole.ROW) if loop not in queries),
        queries=queries,
        keys=op.loops(LoopRole.KEY),
    )


def _check(function: func.FuncOp, op: AttentionOp) -> None:
    are_arguments = all(isinstance(operand, BlockArgument) for operand in op.operands)
    if list(function.body.ops)[:-1] != [op] or not are_arguments:
        raise OpError(op, "an attention is alone in its kernel, and works on the arguments")
    roles = [*[("queries, keys and values", (bf16,))] * 3, ("masks", (i8, bf16, f32))]
    roles[len(op.operands) - 1 :] = [("results", (bf16, f32))]
    for value, (role, types) in zip(op.operands, roles, strict=True):
        if (element := Operand(value, ()).type.element_type) not in types:
            raise OpError(op, f"{role} are {' or '.join(map(str, types))}, not {element}")


def _only_hides(score_mod: Block) -> bool:
    """Tell whether the mask alone picks between the score and minus infinity."""
    score, choice = score_mod.args[0], score_mod.last_op and score_mod.last_op.operands[0].owner
    if not isinstance(choice, arith.SelectOp) or not score.has_one_use():
        return False
    match [value.owner for value in (choice.lhs, choice.rhs) if value is not score]:
        case [arith.ConstantOp(value=FloatAttr() as constant)]:
            return constant.value.data == -inf
    return False


def _band(op: AttentionOp, sizes: Mapping[int, int]) -> tuple[int, int] | None:
    def reach(bound: IntegerAttr | None) -> int:
        return UNBOUNDED if bound is None else max(-UNBOUNDED, min(bound.value.data, UNBOUNDED))

    if op.query_loop is None:
        return None
    lowest, highest = -reach(op.keys_before), reach(op.keys_after)
    stands_last = op.from_end is not None and sizes.get(op.query_loop.value.data) == 1
    sees_all = lowest == -UNBOUNDED and highest >= (0 if stands_last else UNBOUNDED)
    return None if sees_all else (lowest, highest)


def _queries(op: AttentionOp, rows: Loops, sizes: Mapping[int, int]) -> Loops:
    """Choose the loops along a core's rows. Where queries are few, the heads fill it up."""
    if op.query_loop is not None and _band(op, sizes) is not None:
        return (op.query_loop.value.data,)
    longest = sorted(rows, key=lambda loop: sizes.get(loop, UNBOUNDED))[-1:]
    return rows if all(sizes.get(i, UNBOUNDED) <= _FEW_QUERIES for i in longest) else (*longest,)
