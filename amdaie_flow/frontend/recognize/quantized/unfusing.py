"""Takes a dequantisation out of a contraction's body, where the body's indices do the unpacking.

%y = sum(%x[m, k] * f(%codes[n, k floordiv 2], %scales[n, k floordiv 32], k))

%w = f(%codes[n, k floordiv 2], %scales[n, k floordiv 32], k)
%y = sum(%x[m, k] * %w[n, k])
"""

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import loop_sizes
from amdaie_flow.frontend.reading.structured import Structured, loops_in, nested_ops, users

_INDEX = "linalg.index"


def separate_weights(placement: Placement) -> None:
    for total in filter(None, map(Sum.of, placement.ops())):
        if (multiplication := total.multiplication) is not None:
            indexed = [x for x in multiplication.operands if _depends_on_indices(total.op, x)]
            if len(indexed) == 1 and _dequantizes(total.op, indexed[0]):
                with building.before(total.op.op):
                    _separate(total.op, indexed[0])


def _depends_on_indices(op: Structured, factor: ir.Value) -> bool:
    is_indirect = any(op.loops[place] is None for place in op.operands_behind(factor))
    return is_indirect or any(each.name == _INDEX for each in op.ops_behind(factor))


def _dequantizes(op: Structured, factor: ir.Value) -> bool:
    """An index of two loops is a convolution's window."""
    indices = (x for place in op.operands_behind(factor) for x in op.maps[place].results)
    converts = any(each.name.endswith("itofp") for each in op.ops_behind(factor))
    inner = {x for each in op.ops_behind(factor) for x in each.results if x != factor}
    is_private = all(user in op.ops_behind(factor) for each in inner for user in users(each))
    return converts and is_private and all(len(loops_in(each)) < 2 for each in indices)


def _separate(op: Structured, factor: ir.Value) -> None:
    inputs, scalars = op.operands_behind(factor), op.ops_behind(factor)
    used = {each.attributes["dim"].value for each in scalars if each.name == _INDEX}
    loops = sorted(used.union(*(loops_in(x) for place in inputs for x in op.maps[place].results)))
    weights = building.generic(
        [
            *(op.operands[place] for place in inputs),
            building.empty([loop_sizes(op)[loop] for loop in loops], str(factor.type)),
        ],
        [*(_over(loops, op.maps[x]) for x in inputs), ir.AffineMap.get_identity(len(loops))],
        lambda *elements: building.recompute(op, factor, inputs, elements[:-1]),
    )
    for each in (each for each in nested_ops(weights.owner) if each.name == _INDEX):
        each.attributes["dim"] = building.integer(loops.index(each.attributes["dim"].value))
    others = [place for place in op.operands_behind(op.yielded[0]) if place not in inputs]

    def body(weight: ir.Value, *elements: ir.Value) -> ir.Value:
        values = dict(zip((op.body.arguments[x] for x in others), elements, strict=True))
        values[factor] = weight
        for scalar in op.ops_behind(op.yielded[0]):
            if scalar not in scalars:
                clone = building.cloned(scalar, values)
                values.update(zip(scalar.results, clone.results, strict=True))
        return values[op.yielded[0]]

    maps = [building.indexing_map(op.loop_count, tuple(loops)), *(op.maps[x] for x in others)]
    operands = [weights, *(op.operands[place] for place in others)]
    op.replace_by([building.generic(operands, maps, body, op.reduction_loops)])


def _over(loops: list[int], indexing_map: ir.AffineMap) -> ir.AffineMap:
    """Numbers the loops, which are in order, from 0."""
    count = indexing_map.n_dims
    for new, old in enumerate(loops):
        dimensions = map(ir.AffineDimExpr.get, (old, new))
        indexing_map = indexing_map.replace(*dimensions, count, 0)
    return ir.AffineMap.get(len(loops), 0, list(indexing_map.results))
