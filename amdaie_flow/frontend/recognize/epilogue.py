"""Finds the elementwise ops after a kernel's result that the cores should do as well."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

from iree.compiler import ir

from amdaie_flow.codegen.elementwise import support
from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.formula import (
    CASTS,
    WIDENING,
    Apply,
    Computed,
    Constant,
    Formula,
    Read,
    Step,
    Steps,
)
from amdaie_flow.frontend.reading.nest import moves_along
from amdaie_flow.frontend.reading.structured import (
    Structured,
    element_type,
    integer_width,
    ops_in,
    producer,
    reachable,
    users,
)
from amdaie_flow.frontend.reading.trace import RESHAPES, Tracer, moved_value
from amdaie_flow.options import Options

MAX_OPERANDS = 4
MAX_SCALARS = 2
"""These come on top, as the scale and the zero point of quantised activations do."""
MAX_RESULTS = 4
_MAX_OPS = 64
MEMORY_TYPES = ("f32", "bf16", "i32", "i16", "i8", "i1")
_ARITHMETIC = [f"arith.{name}{kind}" for name in ("add", "sub", "mul") for kind in "fi"]
_CHEAP_OPS = (*CASTS, *_ARITHMETIC, "arith.negf", "arith.constant", "linalg.yield")

IsKernel = Callable[[ir.Operation], bool]


@dataclass(frozen=True)
class Epilogue:
    ops: list[ir.Operation]
    """The kernel replaces these, which are in order. The first is its own op."""
    results: dict[ir.Value, int]
    """The rest of the program uses these values. Each has its place among the steps."""
    steps: Steps

    @property
    def computed(self) -> list[Computed]:
        return [step for step in self.steps.all if isinstance(step, Computed)]

    @property
    def reads(self) -> list[Read]:
        return [step for step in self.steps.all if isinstance(step, Read)]


def epilogues(
    op: ir.Operation,
    computed: Computed,
    is_kernel: IsKernel,
    options: Options,
    max_operands: int = MAX_OPERANDS,
) -> Iterator[Epilogue]:
    """Gives the epilogues that the cores can run after `op`, best first. The last is only `op`.

    `is_kernel` tells the ops that will become kernels later.
    """
    # Cheap ops that feed the epilogue from the side join it, unless that takes too many operands.
    choices = [_is_cheap, lambda _: False]
    if integer_width(computed.type):  # Zero points bring several constants, which fold into one.
        choices.insert(1, lambda each: _is_cheap(each) and not is_constant(each.op.results[0]))
    growths = [_grow(op, computed, is_kernel, inlines) for inlines in choices]
    for length in range(max(len(ops) for ops, _ in growths), 0, -1):
        for ops, tracer in growths:
            if length <= len(ops):
                epilogue = _epilogue_of(ops[:length], tracer)
                if length == 1 or (
                    _is_worthwhile(epilogue, is_kernel)
                    and _is_possible(epilogue, options, max_operands)
                ):
                    yield epilogue


def _is_cheap(op: Structured) -> bool:
    names = [scalar.name for scalar in ops_in(op.body)]
    is_cast = len(names) == 2 and names[0] in WIDENING
    is_private = sum(len(users(result)) for result in op.op.results) == 1
    is_cheap = is_private and all(name in _CHEAP_OPS for name in names)
    # What follows from weights alone is worked out once.
    return is_cast or (is_cheap and not is_constant(op.op.results[0]))


def _grow(
    first: ir.Operation,
    computed: Computed,
    is_kernel: IsKernel,
    inlines: Callable[[Structured], bool],
) -> tuple[list[ir.Operation], Tracer]:
    """Takes users in order, so that a call in place of the last comes before any other user."""
    tracer = Tracer(inlines)
    tracer.known[first.result] = Formula((computed,))
    ops = [first]
    while len(ops) < _MAX_OPS and (user := _next_user(ops)) is not None:
        values = {result for op in ops for result in op.results}
        if not _keeps_elements_apart(user, values) or _awaits_kernel(user, ops, is_kernel):
            break
        formulas = {result: tracer.through(user, result) for result in user.results}
        for result, formula in formulas.items():
            if formula is None or not any(isinstance(step, Computed) for step in formula.steps):
                return ops, tracer
            tracer.known[result] = formula
        ops.append(user)
    return ops, tracer


def _next_user(ops: list[ir.Operation]) -> ir.Operation | None:
    """Finds the first other op of the block that uses a result of `ops`, or holds one that does."""
    block, first = ops[0].block, None
    for user in {user for op in ops for result in op.results for user in users(result)}:
        while user.block != block and user.parent != ops[0].parent:
            user = user.parent
        if user.block != block or user in ops:
            continue
        if first is None or user.is_before_in_block(first):
            first = user
    return first


def _keeps_elements_apart(user: ir.Operation, values: set[ir.Value]) -> bool:
    """Tells whether each element of `values` goes to exactly one element of each result."""
    if user.name in RESHAPES:
        return True
    if (op := Structured.of(user)) is None or not op.is_elementwise:
        return False
    return all(
        len(set(op.loops_of_operand(place)) - {None}) == op.loop_count or _is_unit(op, place)
        for place, operand in enumerate(op.operands)
        if operand in values
    )


def _is_unit(op: Structured, operand: int) -> bool:
    missing = set(range(op.loop_count)) - set(op.loops_of_operand(operand))
    bounds = (op.bounds(loop)[0] for loop in missing)
    return all(tensor.type.shape[dimension] == 1 for tensor, dimension in bounds)


def _awaits_kernel(user: ir.Operation, ops: list[ir.Operation], is_kernel: IsKernel) -> bool:
    """An op that joins two kernels' results belongs to the later kernel."""

    def sources(op: ir.Operation) -> Iterator[ir.Operation]:
        for source in filter(None, map(producer, op.operands)):
            if source not in ops and source.block == op.block and ops[0].is_before_in_block(source):
                yield source

    return any(map(is_kernel, reachable(sources(user), sources)))


def _epilogue_of(ops: list[ir.Operation], tracer: Tracer) -> Epilogue:
    values = [result for op in ops for result in op.results]
    used = [value for value in values if _other_users(value, ops)] or values[-1:]
    steps = Steps()
    return Epilogue(ops, {value: steps.include(tracer.known[value]) for value in used}, steps)


def _other_users(value: ir.Value, ops: list[ir.Operation]) -> list[ir.Operation]:
    return [user for user in users(value) if user not in ops]


def _computes(op: ir.Operation) -> bool:
    return op.name.partition(".")[0] in ("linalg", "iree_linalg_ext", "tensor")


def _is_worthwhile(epilogue: Epilogue, is_kernel: IsKernel) -> bool:
    """It is not if it writes more to memory, for a reader that could do the same work."""
    for value in epilogue.results:
        readers = list(filter(_computes, _other_users(value, epilogue.ops)))
        op = value.owner.operation
        is_needed = _turns_rows(op) and not any(map(is_kernel, readers))
        if readers and only_moves_or_widens(op) and not is_needed:
            return False
        if len(epilogue.results) > 1 and not all(map(is_kernel, readers)):
            return False
    return True


def _turns_rows(op: ir.Operation) -> bool:
    """A row-wise kernel cannot read through a transpose of the last dimension."""
    moved = Structured.of(op) if moved_value(op) is not None else None
    return moved is not None and moved.loops_of_operand(0)[-1:] != moved.loops_of_operand(-1)[-1:]


def only_moves_or_widens(op: ir.Operation) -> bool:
    if moved_value(op) is not None:
        return True
    names = [scalar.name for scalar in ops_in(op.regions[0].blocks[0])[:-1]]
    return all(name in WIDENING for name in names)


def _is_possible(epilogue: Epilogue, options: Options, max_operands: int) -> bool:
    scalars = sum(not moves_along(x.view, range(len(x.view.sizes))) for x in epilogue.reads)
    if (
        len(epilogue.computed) > 1
        or len(epilogue.reads) - min(scalars, MAX_SCALARS) > max_operands
        or len(epilogue.results) > MAX_RESULTS
    ):
        return False
    types = [*map(element_type, epilogue.results), *(read.type for read in epilogue.reads)]
    if any(type_name not in MEMORY_TYPES for type_name in types):
        return False
    exact = [place for value, place in epilogue.results.items() if _is_integer(value)]
    if integer_width(epilogue.computed[0].type):
        # The cores round as IEEE says only on the way to an integer result of their own.
        inexact = [value for value in epilogue.results if not _is_integer(value)]
        if any(_becomes_integer(value, epilogue.ops) for value in inexact):
            return False
    return steps_refusal(epilogue.steps.all, options, epilogue.steps.needed_by(*exact)) is None


def steps_refusal(
    steps: Sequence[Step],
    options: Options,
    exact: Container[int] = (),
    *,
    is_score_mod: bool = False,
) -> str | None:
    """Says why the cores cannot run them, if so. The steps at `exact` must round as IEEE says."""
    return support.body_refusal(list(scalar_ops(steps, exact)), options, is_score_mod=is_score_mod)


def _is_integer(value: ir.Value) -> bool:
    return integer_width(element_type(value)) is not None


def _becomes_integer(value: ir.Value, fused: list[ir.Operation]) -> bool:
    """Tells whether ops after the epilogue make integers of it, which have one right value.

    Behind a sum of floats, as in a norm, they have none, since its order is free.
    """

    def followers(op: ir.Operation) -> Iterator[ir.Operation]:
        found = (user for result in op.results for user in users(result) if user not in fused)
        return (user for user in found if moved_value(user) is not None or Structured.of(user))

    def mapped(op: ir.Operation) -> Iterator[ir.Operation]:
        return (
            x for x in followers(op) if (y := Structured.of(x)) is None or not y.reduction_loops
        )

    found = reachable(mapped(value.owner.operation), mapped)
    beside = {user for op in (value.owner.operation, *found) for user in followers(op)}
    inexact = set(reachable(filter(_sums_floats, beside), followers))
    return any(_is_integer(x) for op in found if op not in inexact for x in op.results)


def _sums_floats(op: ir.Operation) -> bool:
    return Sum.of(op) is not None and not _is_integer(op.result)


def scalar_ops(steps: Sequence[Step], exact: Container[int] = ()) -> Iterator[support.ScalarOp]:
    for place, step in enumerate(steps):
        if isinstance(step, Apply):
            operands = [steps[operand] for operand in step.operands]
            yield support.ScalarOp(
                step.name,
                tuple(operand.type for operand in operands),
                step.type,
                tuple(each.value if isinstance(each, Constant) else None for each in operands),
                feeds_integer=place in exact,
            )
