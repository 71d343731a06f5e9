"""Makes ops at the current insertion point and location."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from iree.compiler import ir
from iree.compiler.dialects import arith, linalg

from amdaie_flow.frontend.reading.extent import Extent, Symbol, sizes_of
from amdaie_flow.frontend.reading.structured import (
    Loops,
    Structured,
    element_type,
    integer_width,
    is_tensor,
    shape_of,
)

Body = Callable[..., ir.Value]
"""Gets an element of each operand, and gives the one to yield."""

_FLOAT_WIDTHS = {"bf16": 16, "f16": 16, "f32": 32, "f64": 64}


@contextmanager
def before(op: ir.Operation) -> Iterator[None]:
    with ir.InsertionPoint(op), op.location:
        yield


def make(
    name: str, result: ir.Type | str, *operands: ir.Value, **attributes: ir.Attribute
) -> ir.Value:
    result_type = ir.Type.parse(result) if isinstance(result, str) else result
    return ir.Operation.create(name, [result_type], operands, attributes).result


def add_symbols(module: ir.Operation, text: str) -> None:
    """Append the functions, globals and executables in `text`, which may refer to no others."""
    parsed = ir.Module.parse(text)
    for op in parsed.body.operations:
        op.operation.clone(ir.InsertionPoint(module.regions[0].blocks[0]))


def number(value: int, type_name: str = "index") -> ir.Value:
    literal = value if type_name.startswith("i") else float(value)
    return make("arith.constant", type_name, value=ir.Attribute.parse(f"{literal} : {type_name}"))


def literal(value: float, type_name: str) -> ir.Attribute:
    """An integer may be given with or without its sign."""
    if width := integer_width(type_name):
        half = 1 << width - 1
        return ir.IntegerAttr.get(ir.Type.parse(type_name), (int(value) + half) % (2 * half) - half)
    return ir.FloatAttr.get(ir.Type.parse(type_name), float(value))


def integer(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)


def loop_index(loop: int) -> ir.Value:
    """Gives a loop's index in the body of a linalg op."""
    return make("linalg.index", "index", dim=integer(loop))


def index(extent: Extent) -> ir.Value:
    def multiplied(factor: int, sign: int) -> ir.Value:
        value = number(factor)
        for symbol, power in extent.powers:
            for _ in range(sign * power):
                value = make("arith.muli", "index", value, _symbol(symbol))
        return value

    numerator = multiplied(extent.coefficient.numerator, 1)
    if extent.coefficient.denominator == 1 and all(power > 0 for _, power in extent.powers):
        return numerator
    # The divisor is 0 only for a tensor without elements.
    divisor = make(
        "arith.maxui", "index", multiplied(extent.coefficient.denominator, -1), number(1)
    )
    return make("arith.divui", "index", numerator, divisor)


def dimension_size(tensor: ir.Value, dimension: int) -> ir.Value:
    return make("tensor.dim", "index", tensor, number(dimension))


def _symbol(symbol: Symbol) -> ir.Value:
    if symbol.dimension is not None:
        return dimension_size(symbol.value, symbol.dimension)
    return index_cast(symbol.value, "index")


def index_cast(value: ir.Value, type_name: str) -> ir.Value:
    """Casts between an index and an integer, unless it has that type already."""
    return value if str(value.type) == type_name else make("arith.index_cast", type_name, value)


def dynamic_sizes(shape: Sequence[int | None], sizes: Sequence[Extent]) -> list[ir.Value]:
    return [index(size) for static, size in zip(shape, sizes, strict=True) if static is None]


def tensor_type(shape: Sequence[int | None], type_name: str) -> ir.Type:
    sizes = [ir.ShapedType.get_dynamic_size() if size is None else size for size in shape]
    return ir.RankedTensorType.get(sizes, ir.Type.parse(type_name))


def empty(
    sizes: Sequence[Extent], type_name: str, shape: Sequence[int | None] | None = None
) -> ir.Value:
    """`shape` is that of the type, where it must know less than `sizes` do."""
    shape = [size.static for size in sizes] if shape is None else shape
    return make("tensor.empty", tensor_type(shape, type_name), *dynamic_sizes(shape, sizes))


def empty_like(tensor: ir.Value, type_name: str) -> ir.Value:
    return empty(sizes_of(tensor), type_name, shape_of(tensor))


def flattened(tensor: ir.Value) -> ir.Value:
    """The tensor has at least one dimension."""
    shape = shape_of(tensor)
    if len(shape) == 1:
        return tensor
    size = None if None in shape else math.prod(tensor.type.shape)
    flat = tensor_type([size], element_type(tensor))
    return make("tensor.collapse_shape", flat, tensor, reassociation=_one_group(len(shape)))


def reshaped(tensor: ir.Value, sizes: Sequence[Extent]) -> ir.Value:
    """The tensor has at least one dimension, and so do the sizes."""
    flat, shape = flattened(tensor), [size.static for size in sizes]
    result = tensor_type(shape, element_type(tensor))
    count = None if None in shape else math.prod(result.shape)
    flat = make("tensor.cast", tensor_type([count], element_type(tensor)), flat)
    if len(shape) == 1:
        return flat
    return make(
        "tensor.expand_shape",
        result,
        flat,
        *dynamic_sizes(shape, sizes),
        reassociation=_one_group(len(shape)),
        static_output_shape=ir.DenseI64ArrayAttr.get(result.shape),
    )


def _one_group(rank: int) -> ir.Attribute:
    return ir.ArrayAttr.get([ir.ArrayAttr.get(list(map(integer, range(rank))))])


def updated(target: ir.Value, part: ir.Value, offsets: Sequence[ir.Value]) -> ir.Value:
    """Gives `target` with `part`, which has its rank, put at the offsets."""
    sizes = dynamic_sizes(shape_of(part), sizes_of(part))
    return _slice("tensor.insert_slice", target.type, [part, target], part.type, offsets, sizes)


def sliced(tensor: ir.Value, offsets: Sequence[ir.Value], sizes: Sequence[Extent]) -> ir.Value:
    part = tensor_type(shape := [size.static for size in sizes], element_type(tensor))
    return _slice(
        "tensor.extract_slice", part, [tensor], part, offsets, dynamic_sizes(shape, sizes)
    )


def _slice(
    name: str,
    result: ir.Type,
    tensors: Sequence[ir.Value],
    part: ir.RankedTensorType,
    offsets: Sequence[ir.Value],
    sizes: Sequence[ir.Value],
) -> ir.Value:
    segments = [*[1] * len(tensors), len(offsets), len(sizes), 0]
    return make(
        name,
        result,
        *(*tensors, *offsets, *sizes),
        static_offsets=ir.DenseI64ArrayAttr.get([ir.ShapedType.get_dynamic_size()] * part.rank),
        static_sizes=ir.DenseI64ArrayAttr.get(part.shape),
        static_strides=ir.DenseI64ArrayAttr.get([1] * part.rank),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get(segments),
    )


def expanded(tensor: ir.Value, sizes: Sequence[Sequence[Extent]]) -> ir.Value:
    """Splits each dimension into several of the given sizes."""
    flat = [size for group in sizes for size in group]
    places = map(integer, range(len(flat)))
    result = tensor_type(shape := [size.static for size in flat], element_type(tensor))
    groups = [ir.ArrayAttr.get([*islice(places, len(group))]) for group in sizes]
    return make(
        "tensor.expand_shape",
        result,
        tensor,
        *dynamic_sizes(shape, flat),
        reassociation=ir.ArrayAttr.get(groups),
        static_output_shape=ir.DenseI64ArrayAttr.get(result.shape),
    )


def padded(tensor: ir.Value, widths: Mapping[int, tuple[int, int]], fill: float) -> ir.Value:
    """`widths` has the padding before and after some static dimensions."""
    shape, type_name = shape_of(tensor), element_type(tensor)
    pairs = [widths.get(dimension, (0, 0)) for dimension in range(len(shape))]
    sizes = [size and size + sum(pair) for size, pair in zip(shape, pairs, strict=True)]
    attributes = {
        "static_low": ir.DenseI64ArrayAttr.get([before for before, _ in pairs]),
        "static_high": ir.DenseI64ArrayAttr.get([after for _, after in pairs]),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0, 0]),
    }
    scalar = make("arith.constant", type_name, value=literal(fill, type_name))
    op = ir.Operation.create(
        "tensor.pad", [tensor_type(sizes, type_name)], [tensor], attributes, regions=1
    )
    with ir.InsertionPoint(op.regions[0].blocks.append(*[ir.IndexType.get()] * len(shape))):
        ir.Operation.create("tensor.yield", [], [scalar])
    return op.result


def indexing_map(loop_count: int, loops: Loops) -> ir.AffineMap:
    results = [
        ir.AffineConstantExpr.get(0) if loop is None else ir.AffineDimExpr.get(loop)
        for loop in loops
    ]
    return ir.AffineMap.get(loop_count, 0, results)


def map_array(maps: Iterable[ir.AffineMap]) -> ir.Attribute:
    return ir.ArrayAttr.get([ir.AffineMapAttr.get(each) for each in maps])


def structured(
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Value],
    maps: Sequence[ir.AffineMap],
    body: Callable[..., Sequence[ir.Value]],
    reductions: Sequence[int] = (),
) -> ir.Operation:
    """Makes a `linalg.generic` on tensors or on memrefs."""
    iterators = [
        ir.Attribute.parse(
            f"#linalg.iterator_type<{'reduction' if loop in reductions else 'parallel'}>"
        )
        for loop in range(maps[0].n_dims)
    ]
    attributes = {
        "indexing_maps": map_array(maps),
        "iterator_types": ir.ArrayAttr.get(iterators),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(inputs), len(outputs)]),
    }
    operands, results = [*inputs, *outputs], [each.type for each in outputs if is_tensor(each)]
    op = ir.Operation.create("linalg.generic", results, operands, attributes, regions=1)
    types = [getattr(operand.type, "element_type", operand.type) for operand in operands]
    block = op.regions[0].blocks.append(*types)
    with ir.InsertionPoint(block):
        ir.Operation.create("linalg.yield", [], list(body(*block.arguments)))
    return op.operation


def generic(
    operands: Sequence[ir.Value],
    maps: Sequence[ir.AffineMap],
    body: Body,
    reductions: Sequence[int] = (),
) -> ir.Value:
    """Makes a `linalg.generic` whose last operand is its output."""
    return structured(operands[:-1], operands[-1:], maps, lambda *x: [body(*x)], reductions).result


def fill(memref: ir.Value, scalar: ir.Value) -> None:
    segments = {"operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 1])}
    op = ir.Operation.create("linalg.fill", [], [scalar, memref], segments, regions=1)
    linalg.fill_builtin_region(op.operation)


def elementwise(inputs: Sequence[ir.Value], type_name: str, body: Body) -> ir.Value:
    """Maps inputs of one shape. `body` gets their elements only."""
    maps = [ir.AffineMap.get_identity(inputs[0].type.rank)] * (len(inputs) + 1)
    operands = [*inputs, empty_like(inputs[0], type_name)]
    return generic(operands, maps, lambda *elements: body(*elements[:-1]))


def filled(output: ir.Value, scalar: ir.Value) -> ir.Value:
    rank = output.type.rank
    maps = [indexing_map(rank, ()), ir.AffineMap.get_identity(rank)]
    return generic([scalar, output], maps, lambda element, _: element)


def zeros_like(tensor: ir.Value, type_name: str) -> ir.Value:
    return filled(empty_like(tensor, type_name), number(0, type_name))


def cast(scalar: ir.Value, type_name: str, *, signed: bool = True) -> ir.Value:
    """Casts between floats, between integers, or from an integer to a float."""
    source = str(scalar.type)
    if source == type_name:
        return scalar
    width, source_width = integer_width(type_name), integer_width(source)
    if source_width is not None:
        if width is None:
            return make("arith.sitofp" if signed else "arith.uitofp", type_name, scalar)
        widening = "arith.extsi" if signed else "arith.extui"
        return make(widening if width > source_width else "arith.trunci", type_name, scalar)
    width, source_width = _FLOAT_WIDTHS[type_name], _FLOAT_WIDTHS.get(source, 8)
    if width == source_width:
        return cast(cast(scalar, "f32"), type_name)
    return make("arith.extf" if width > source_width else "arith.truncf", type_name, scalar)


def cast_elements(tensor: ir.Value, type_name: str, *, signed: bool = True) -> ir.Value:
    return elementwise([tensor], type_name, lambda element: cast(element, type_name, signed=signed))


def add(left: ir.Value, right: ir.Value) -> ir.Value:
    name = "arith.addf" if isinstance(left.type, ir.FloatType) else "arith.addi"
    return make(name, left.type, left, right)


def compare(predicate: str, left: ir.Value, right: ir.Value) -> ir.Value:
    """Compares integers by a predicate of `arith.cmpi`."""
    return arith.cmpi(arith.CmpIPredicate[predicate], left, right)


def select(condition: ir.Value, chosen: ir.Value, other: ir.Value) -> ir.Value:
    return make("arith.select", chosen.type, condition, chosen, other)


def fits(start: ir.Value, size: ir.Value, room: ir.Value) -> ir.Value:
    """Tests that `size` indices from `start` lie from 0 up to `room`. No start makes it wrap."""
    is_inside = compare("ule", start, room)
    return make("arith.andi", "i1", is_inside, compare("ule", add(start, size), room))


def either(condition: ir.Value, chosen: Callable[[], ir.Value], other: ir.Value) -> ir.Value:
    """Makes an `scf.if`, in which the ops of `chosen` run only if the condition holds."""
    other.context.get_dialect_descriptor("scf")  # Loads it.
    op = ir.Operation.create("scf.if", [other.type], [condition], regions=2)
    with ir.InsertionPoint(op.regions[0].blocks.append()):
        ir.Operation.create("scf.yield", [], [chosen()])
    with ir.InsertionPoint(op.regions[1].blocks.append()):
        ir.Operation.create("scf.yield", [], [other])
    return op.result


def require(condition: ir.Value, message: str) -> None:
    """The run fails with the message unless the condition holds."""
    ir.Operation.create("cf.assert", [], [condition], {"msg": ir.StringAttr.get(message)})


def recompute(
    op: Structured, value: ir.Value, operands: Iterable[int], elements: Iterable[ir.Value]
) -> ir.Value:
    """Builds a `value` of the op's body again, with `elements` for those of its `operands`."""
    values = dict(zip((op.body.arguments[each] for each in operands), elements, strict=True))
    for scalar in op.ops_behind(value):
        values.update(zip(scalar.results, cloned(scalar, values).results, strict=True))
    return values.get(value, value)


def cloned(op: ir.Operation, values: Mapping[ir.Value, ir.Value]) -> ir.Operation:
    """Clones it, with `values` in place of those of its operands that they name."""
    clone = op.clone()
    for place, operand in enumerate(op.operands):
        clone.operands[place] = values.get(operand, operand)
    return clone
