"""Moves the scales of groups into the weights, where a model applies them after the product.

    %p[m, n, g] = sum over j of %x[m, g, j] * %codes[n, g, j]
    %y[m, n] = sum over g of %p[m, n, g] * %scales[n, g]

    %y[m, n] = sum over g, j of %x[m, g, j] * (%codes[n, g, j] * %scales[n, g])

It holds if the scales do not vary with the rows. Each weight is then rounded once, as it is in a
model that scales first.
"""

from collections.abc import Collection, Sequence

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.evaluation import evaluate
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import ONE, ZERO, loop_sizes, product, sizes_of
from amdaie_flow.frontend.reading.formula import Apply, Formula, Read
from amdaie_flow.frontend.reading.nest import loop_nest
from amdaie_flow.frontend.reading.structured import Structured, element_type, ops_in, producer
from amdaie_flow.frontend.reading.trace import Tracer
from amdaie_flow.frontend.reading.view import Run, View
from amdaie_flow.frontend.recognize.quantized.elements import GROUP_MULTIPLE
from amdaie_flow.frontend.recognize.quantized.operand import quantized_operand

_FLOATS = ("bf16", "f16", "f32")
_CASTS = ("arith.extf", "arith.truncf")


def scale_first(placement: Placement) -> None:
    is_changed = False
    for outer in filter(None, map(Sum.of, placement.ops())):
        if outer.op.is_projected and len(reads := _factors(outer)) == 2 and outer.starts_at_zero:
            with building.before(outer.op.op):
                is_changed |= _join(outer.op, *reads) or _join(outer.op, *reads[::-1])
    if is_changed:
        placement.drop_unused()


def _factors(total: Sum) -> list[Read]:
    """Lists the tensors whose product the term is, with a dimension for each loop."""
    op, multiplication = total.op, total.multiplication
    values = [total.term] if multiplication is None else multiplication.operands
    factors: list[Read] = []
    for place in map(op.widened_operand, values):
        if place is None or element_type(op.operands[place]) not in _FLOATS:
            return []
        steps = Tracer(_only_multiplies).operand(op, place).steps
        pending = [steps[-1]]
        while pending and len(factors) <= 2:
            if (step := pending.pop()).type not in _FLOATS or not isinstance(step, Read | Apply):
                return []
            if isinstance(step, Read):
                factors.append(step)
            elif step.name in (*_CASTS, "arith.mulf"):
                pending += (steps[each] for each in step.operands)
            else:
                return []
    return factors


def _only_multiplies(op: Structured) -> bool:
    return all(each.name in (*_CASTS, "arith.mulf") for each in ops_in(op.body)[:-1])


def _join(outer: Structured, products: Read, scales: Read) -> bool:
    inner = Sum.of(producer(products.view.root))
    if inner is None or (weights := _weights_of(inner)) is None or products.view.offset:
        return False
    op, kept = inner.op, [loop for loop in outer.loops_of_operand(-1) if loop is not None]
    results, groups = (
        _inner_loops(op, products.view.select(loops), scales.view.select(loops))
        for loops in (kept, outer.reduction_loops)
    )
    if not results or not groups:
        return False
    sizes, runs = loop_sizes(op), results | groups
    varying = [loop for loop, run in runs.items() if run.stride != ZERO]
    is_whole = product(sizes[loop] for loop in runs) == product(sizes_of(op.op.result))
    if not is_whole or not {*varying, *groups} <= set(op.loops_of_operand(weights)):
        return False
    dimensions = tuple((runs.get(loop, Run(size, ZERO)),) for loop, size in enumerate(sizes))
    read = Read(scales.type, View(scales.view.root, dimensions, scales.view.offset))
    axes = tuple(map(op.loops_of_operand(weights).index, varying))
    operands = op.operands[:2]
    operands[weights] = _scaled(operands[weights], evaluate(Formula((read,)), sizes, varying), axes)
    result = building.cast_elements(_summed(op, operands, results), element_type(outer.op.result))
    result = building.reshaped(result, sizes_of(outer.op.result))
    outer.replace_by([building.make("tensor.cast", outer.op.result.type, result)])
    return True


def _weights_of(inner: Sum) -> int | None:
    """Gives the place of the quantised operand of a plain matmul over whole groups."""
    op, multiplication = inner.op, inner.multiplication
    if multiplication is None or op.input_count != 2 or not op.is_projected:
        return None
    terms = product(loop_sizes(op)[loop] for loop in op.reduction_loops).static
    if not terms or terms % GROUP_MULTIPLE or not inner.starts_at_zero:
        return None
    is_plain = {op.widened_operand(each) for each in multiplication.operands} == {0, 1}
    if not is_plain or any(element_type(each) not in _FLOATS for each in op.operands):
        return None
    return None if (found := quantized_operand(op)) is None else found.place


def _inner_loops(op: Structured, products: View, scales: View) -> dict[int, Run] | None:
    """Tells which loops of the matmul walk its result as these views do, and how scales move."""
    own = zip(View.whole(op.op.result).dimensions, op.loops_of_operand(-1), strict=True)
    loops = {run: loop for (run,), loop in own if loop is not None and run.size != ONE}
    nest = loop_nest([products, scales])
    if nest is None or any(run not in loops for run, _ in nest):
        return None
    return {loops[run]: scale for run, scale in nest}


def _scaled(codes: ir.Value, scales: View, axes: tuple[int, ...]) -> ir.Value:
    def body(code: ir.Value, scale: ir.Value, _: ir.Value) -> ir.Value:
        return building.cast(_product(code, scale), str(code.type))

    each = ir.AffineMap.get_identity(codes.type.rank)
    maps = [each, building.indexing_map(codes.type.rank, axes), each]
    output = building.empty_like(codes, element_type(codes))
    return building.generic([codes, scales.root, output], maps, body)


def _summed(op: Structured, operands: Sequence[ir.Value], kept: Collection[int]) -> ir.Value:
    """Multiplies as `op` does, and sums over all its loops but those kept."""
    empty = building.empty([loop_sizes(op)[loop] for loop in kept], "f32")
    return building.generic(
        [*operands, building.filled(empty, building.number(0, "f32"))],
        [*op.maps[:2], building.indexing_map(op.loop_count, tuple(kept))],
        lambda left, right, total: building.add(total, _product(left, right)),
        [loop for loop in range(op.loop_count) if loop not in kept],
    )


def _product(*factors: ir.Value) -> ir.Value:
    return building.make("arith.mulf", "f32", *(building.cast(each, "f32") for each in factors))
