"""Cut the body of an `amdaie.rowwise` at its reductions, into steps that cores can vectorise.

    %mean = row_reduce "add" (%x * %x) / 576    ->    stage 0:  %sum = reduce(%x * %x)
    yield %x * rsqrt(%mean + 1e-5) * %w               stage 1:  %scale = rsqrt(%sum / 576 + 1e-5)
                                                                result 0 = %x * %scale * %w

What is the same all along a row is computed once for it. Anything else that two steps need, both
compute, since that is cheaper than keeping a row of f32.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import inf, nan

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, bf16, f32
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from amdaie_passes.dialects.amdaie import RowReduceOp, RowwiseOp

Slot = SSAValue | int
"""A core holds this: an argument of the body, a value for each row, or the result of a number."""

_COMBINERS = {
    "add": (arith.AddfOp, 0.0),
    "maximum": (arith.MaximumfOp, -inf),
    "maxnum": (arith.MaxnumfOp, nan),
}
_ROUNDINGS = {
    *("arith.fptosi", "arith.fptoui"),
    *("math.ceil", "math.floor", "math.round", "math.roundeven", "math.trunc"),
}


@dataclass(frozen=True)
class Step:
    scalar: Block
    """This is the body of a `linalg.generic` on `inputs` and `result`."""
    inputs: tuple[Slot, ...]
    """Unless the step is one for each row, the first is a whole tile."""
    result: Slot
    start: float | None = None
    """A reduction starts from this."""

    @property
    def ops(self) -> list[Operation]:
        return list(self.scalar.ops)[:-1]

    @property
    def element_type(self) -> Attribute:
        return self.scalar.args[-1].type


@dataclass(frozen=True)
class Stage:
    """A stage goes along the row once. The last one makes the results, and the others reduce."""

    per_row: list[Step] = field(default_factory=list)
    """These come first. They have one element for each row."""
    steps: list[Step] = field(default_factory=list)


def stages(op: RowwiseOp) -> list[Stage]:
    *ops, end = op.body.block.ops
    arguments, last_loop = op.body.block.args, op.maps[0].num_dims - 1
    pairs = zip(arguments, op.maps, strict=False)
    varying: set[SSAValue] = {x for x, each in pairs if last_loop in each.used_dims()}
    depth: dict[SSAValue, int] = dict.fromkeys(arguments, 0)
    """Each value but the constants has the number of stages that come before it."""
    for each in ops:
        known, reduces = [depth[x] for x in each.operands if x in depth], _reduces(each)
        if known or reduces:
            depth |= dict.fromkeys(each.results, max(known, default=0) + reduces)
        if varying.intersection(each.operands) and not reduces:
            varying.update(each.results)

    def is_worth_holding(value: SSAValue) -> bool:
        users = (use.operation for use in value.uses)
        is_last = any(u is end or _reduces(u) or varying.intersection(u.results) for u in users)
        return value in depth and value not in varying and value.type in (f32, bf16) and is_last

    # A step rounds as IEEE says only where it sees that a whole number depends on it.
    is_exact = any(each.name in _ROUNDINGS for each in ops) or any(
        isinstance(each, IntegerType) for each in end.operand_types
    )
    held: set[SSAValue] = set(arguments)
    found = [Stage() for _ in range(1 + max(depth.values()))]
    for each in ops:
        if isinstance(each, RowReduceOp):
            step = _step(op, each.value, each.result, held, varying, each.combiner.data)
            found[depth[each.result] - 1].steps.append(step)
            held.add(each.result)
        elif not is_exact and is_worth_holding(value := each.results[0]):
            found[depth[value]].per_row.append(_step(op, value, value, held, None))
            held.add(value)
    found[-1].steps.extend(_step(op, x, n, held, varying) for n, x in enumerate(end.operands))
    return found


def _reduces(op: Operation) -> bool:
    return isinstance(op, RowReduceOp)


def _step(
    op: RowwiseOp,
    value: SSAValue,
    result: Slot,
    held: Collection[SSAValue],
    tiles: Collection[SSAValue] | None,
    combiner: str | None = None,
) -> Step:
    """Compute `value` from what is `held`. A step for each row has no `tiles`."""
    *ops, end = op.body.block.ops
    wanted, needed = dict.fromkeys([value]), list[Operation]()
    for each in reversed(ops):
        if any(x in wanted and x not in held for x in each.results):
            needed.append(each)
            wanted |= dict.fromkeys(each.operands)
    values = sorted((x for x in wanted if x in held), key=lambda x: x not in (tiles or ()))
    inputs: list[Slot] = [*values]
    if tiles is not None and not any(x in tiles for x in values):
        # Nothing varies along the row, so a result's tile stands in to give the shape.
        inputs.insert(0, result if isinstance(result, int) else 0)

    types = [end.operand_types[x] if isinstance(x, int) else x.type for x in inputs]
    scalar = Block(arg_types=[*types, value.type])
    copies: dict[SSAValue, SSAValue] = {
        x: new for x, new in zip(inputs, scalar.args, strict=False) if not isinstance(x, int)
    }
    scalar.add_ops(each.clone(copies) for each in reversed(needed))
    if combiner is None:
        scalar.add_op(YieldOp(copies[value]))
        return Step(scalar, tuple(inputs), result)
    combine, start = _COMBINERS[combiner]
    scalar.add_ops([total := combine(scalar.args[-1], copies[value]), YieldOp(total)])
    return Step(scalar, tuple(inputs), result, start)
