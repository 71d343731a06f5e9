"""A kernel of stage `dispatch` that is an attention, with its loops sorted for the array."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import gcd, inf, prod

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, StringAttr, bf16, f32, i8
from xdsl.ir import Block, BlockArgument

from amdaie_passes.control.layout import padded
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.amdaie import AttentionOp, LoopRole
from amdaie_passes.dialects.hal import target_config, target_of
from amdaie_passes.distribute.operand import Loops, Operand, static_loop_sizes
from amdaie_passes.target import MacShape, Target

UNBOUNDED = 2**29
"""Farther than any key is from a query, yet safe to add positions to in a core's 32 bits."""

_WIDTH_MULTIPLE = 16
_FEW_QUERIES = 16
_USUAL_LENGTH = 1024
"""What plans assume for a number of queries or keys that is known only at run time."""


@dataclass(frozen=True)
class KeyOperand:
    """K or V: a row of `width` numbers for each key."""

    operand: Operand
    width_loop: int
    width: int
    """Padded to whole vectors."""
    is_transposed: bool
    """Whether the keys, not the width, are contiguous in memory."""


@dataclass(frozen=True, eq=False)
class Attention:
    function: func.FuncOp
    op: AttentionOp
    query: Operand
    key: KeyOperand
    value: KeyOperand
    mask: Operand | None
    result: Operand
    batches: Loops
    key_heads: Loops
    """The batch loop that is spread over the array, if there is one. `batches` are the others."""
    query_heads: Loops
    """Those that share a key head."""
    queries: Loops
    keys: Loops

    @property
    def operands(self) -> list[Operand]:
        masks = [self.mask] if self.mask else []
        return [self.query, self.key.operand, self.value.operand, *masks, self.result]

    @property
    def row_groups(self) -> list[Loops]:
        """What the array's passes count through."""
        return [self.batches, self.key_heads, self.query_heads, self.queries]

    @cached_property
    def target(self) -> Target:
        return target_of(self.function)

    @cached_property
    def is_fast(self) -> bool:
        return target_config(self.function).get("precision") == StringAttr("fast")

    @property
    def uses_block_float(self) -> bool:
        return self.is_fast and "bfp16" in self.target.mac_shapes

    @cached_property
    def mac(self) -> MacShape:
        return self.target.mac_shapes["bfp16" if self.uses_block_float else "bf16"]

    @cached_property
    def band(self) -> tuple[int, int] | None:
        """The least and the most that a seen key's position can exceed its query's by."""
        return _band(self.op, static_loop_sizes(self.operands))

    @property
    def changes_scores(self) -> bool:
        return self.op.score_mod is not None or not self.softmax_scales

    @property
    def softmax_scales(self) -> bool:
        """The softmax applies an ordinary scale for nothing, if that may come after the change."""
        change, is_ordinary = self.op.score_mod, 2**-100 < self.op.scale.value.data < 2**100
        return is_ordinary and (change is None or _only_hides(change.block))

    @property
    def has_fixed_keys(self) -> bool:
        """Whether every pass goes through the same keys, whose number is known."""
        return self.band is None and self.keys[0] in static_loop_sizes(self.operands)

    @property
    def mask_has_rows(self) -> bool:
        return self.mask is not None and self.mask.varies_with(self.queries)

    def lies_evenly(self, queries: int) -> bool:
        """Whether, once staged, each query head starts this many queries after the one before."""
        layout, loops = self.query.layout, self.query_heads + self.queries
        if layout is None or len(loops) != 2 or self.size(self.queries) > queries:
            return False
        head, query = (layout.strides[self.query.loops.index(loop)] for loop in loops)
        return self.size(self.queries) < queries or head == queries * query

    @cached_property
    def _usual_sizes(self) -> Mapping[int, int]:
        loops = (loop for operand in self.operands for loop in operand.loops)
        lengths = dict.fromkeys(self.queries[-1:] + self.keys, _USUAL_LENGTH)
        return dict.fromkeys(loops, 1) | lengths | static_loop_sizes(self.operands)

    def size(self, group: Loops) -> int:
        return prod(self._usual_sizes[loop] for loop in group)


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


def _only_hides(change: Block) -> bool:
    """Whether the mask alone picks between the score and minus infinity."""
    score, choice = change.args[0], change.last_op and change.last_op.operands[0].owner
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
    """The loops along a core's tile of rows. Where queries are few, the heads fill it up."""
    if op.query_loop is not None and _band(op, sizes) is not None:
        return (op.query_loop.value.data,)
    longest = sorted(rows, key=lambda loop: sizes.get(loop, UNBOUNDED))[-1:]
    return rows if all(sizes.get(i, UNBOUNDED) <= _FEW_QUERIES for i in longest) else (*longest,)
