"""Puts `linalg.generic` ops among torch ops, where the dialect has no op that IREE gets right."""

from collections.abc import Sequence

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.tensor import Shape, Tensor, broadcast, create
from amdaie_flow.frontend.partition import building


def signless(dtype: str) -> str:
    return dtype.lstrip("su")


def builtin(x: Tensor) -> ir.Value:
    tensor = building.tensor_type(x.shape, signless(x.dtype))
    return building.make("torch_c.to_builtin_tensor", tensor, x.value)


def mapped(inputs: Sequence[Tensor], dtype: str, body: building.Body) -> Tensor:
    """Applies `body` to the inputs' elements, which are signless there, with broadcasting."""
    shape = broadcast(*(each.shape for each in inputs))
    loops = [range(len(shape) - each.rank, len(shape)) for each in inputs]
    return generic(inputs, loops, shape, dtype, lambda *elements: body(*elements[:-1]))


def generic(
    inputs: Sequence[Tensor],
    loops: Sequence[Sequence[int]],
    shape: Shape,
    dtype: str,
    body: building.Body,
) -> Tensor:
    """Each input has a loop for each dimension. Loops past the result's are reduced, from zero."""
    values = list(map(builtin, inputs))
    count = max([len(shape), *(loop + 1 for each in loops for loop in each)])
    is_stretched = [size != 1 for size in shape] + [False] * (count - len(shape))
    indexed = [
        tuple(
            None if size == 1 and is_stretched[loop] else loop
            for size, loop in zip(tensor.shape, each, strict=True)
        )
        for tensor, each in zip(inputs, loops, strict=True)
    ]
    places = {
        loop: (value, axis)
        for value, each in zip(values, indexed, strict=True)
        for axis, loop in enumerate(each)
    }
    sizes = (building.dimension_size(*places[x]) for x, size in enumerate(shape) if size is None)
    output = building.make("tensor.empty", building.tensor_type(shape, signless(dtype)), *sizes)
    if reductions := range(len(shape), count):
        output = _zeroed(output)
    maps = [building.indexing_map(count, x) for x in (*indexed, tuple(range(len(shape))))]
    result = building.generic([*values, output], maps, body, reductions)
    return create("torch_c.from_builtin_tensor", shape, dtype, result)


def _zeroed(output: ir.Value) -> ir.Value:
    return building.filled(output, building.number(0, str(output.type.element_type)))
