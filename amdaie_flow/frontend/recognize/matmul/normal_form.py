"""Rewrites each contraction that the NPU can take into the one form that its kernels have.

Before, in any linalg op and any types:

    %y = sum(f(%a) * g(%b)) + %start

After, with the middle op marked. The others join its kernel later, or stay on the CPU:

    %lhs, %rhs = f(%a), g(%b)       // as bf16, i8, i16 or i32
    %acc = sum(%lhs * %rhs)        // from zero, in f32 or i32
    %y = cast(%acc) + %start
"""

from dataclasses import dataclass

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.kernel import Refusal, check_macs, rounding_refusal
from amdaie_flow.frontend.reading.contraction import Sum
from amdaie_flow.frontend.reading.extent import Extent, loop_sizes, product
from amdaie_flow.frontend.reading.ranges import TINY_FLOATS, Range, fits_bf16, range_of
from amdaie_flow.frontend.reading.structured import (
    Loops,
    Structured,
    element_type,
    integer_width,
    is_encoded,
    is_tensor,
    ops_in,
    producer,
    shape_of,
    users,
)
from amdaie_flow.frontend.reading.trace import MAX_DEPTH, RESHAPES, Tracer
from amdaie_flow.options import Options

_MARK = "amdaie.matmul"
# Says that the operands lost bits on their way to bf16, so the kernel must not round them again.
ROUNDED = "amdaie.rounded"

_SIGNED_CASTS = ("arith.extf", "arith.extsi", "arith.sitofp")
_UNSIGNED_CASTS = ("arith.extui", "arith.uitofp")


@dataclass(frozen=True)
class _Operand:
    tensor: ir.Value
    loops: Loops


def is_matmul(op: ir.Operation) -> bool:
    """Tells whether the op is in normal form, and so will become a kernel."""
    return _MARK in op.attributes


def normalize(total: Sum, options: Options) -> None:
    """Raises Refusal, having added only dead ops, if the NPU cannot take the contraction."""
    op, multiplication = total.op, total.multiplication
    assert multiplication is not None
    _check_loops(op, options)
    with building.before(op.op):
        operands = [_isolate(op, operand) for operand in multiplication.operands]
        _check_operands(op, operands)
        is_rounded = False
        if multiplication.name == "arith.mulf":
            is_rounded = not all(fits_bf16(operand.tensor) for operand in operands)
            check_floats(op, [operand.tensor for operand in operands], options)
            operand_type, sum_type, signs = "bf16", "f32", [True, True]
        else:
            ranges = [range_of(operand.tensor) for operand in operands]
            check_integers(total, multiplication, ranges)
            (operand_type, signs), sum_type = integer_operands(ranges), "i32"

        def body(left: ir.Value, right: ir.Value, partial: ir.Value) -> ir.Value:
            left = building.cast(left, sum_type, signed=signs[0])
            right = building.cast(right, sum_type, signed=signs[1])
            return building.add(partial, building.make(multiplication.name, sum_type, left, right))

        inputs = [converted(operand.tensor, operand_type) for operand in operands]
        maps = [building.indexing_map(op.loop_count, operand.loops) for operand in operands]
        zeros = building.zeros_like(op.operands[-1], sum_type)
        result = building.generic([*inputs, zeros], [*maps, op.maps[-1]], body, op.reduction_loops)
        result.owner.attributes[_MARK] = ir.UnitAttr.get()
        if is_rounded:
            result.owner.attributes[ROUNDED] = ir.UnitAttr.get()
        replace_sum(total, result)


def macs_of(op: Structured) -> Extent:
    return product(loop_sizes(op))


def replace_sum(original: Sum, accumulator: ir.Value) -> None:
    """Lets an accumulator that started from zero, perhaps in another type, stand for the op."""
    op = original.op
    start, type_name = op.operands[-1], element_type(op.op.result)

    def finish(total: ir.Value, *addend: ir.Value) -> ir.Value:
        if addend and integer_width(type_name) is None:
            total = building.add(total, building.cast(addend[0], "f32"))
        elif addend:
            total = building.add(building.cast(total, type_name), addend[0])
        return building.cast(total, type_name)

    if not original.starts_at_zero:
        accumulator = building.elementwise([accumulator, start], type_name, finish)
    elif element_type(accumulator) != type_name:
        accumulator = building.elementwise([accumulator], type_name, finish)
    op.replace_by([accumulator])


def _check_loops(op: Structured, options: Options) -> None:
    if not op.is_projected:
        raise Refusal("it reads an operand through windows, as a convolution does")
    if any(scalar.name == "linalg.index" for scalar in ops_in(op.body)):
        raise Refusal("its body uses the loops' indices; compute those values in a separate op")
    check_macs(macs_of(op), options)


def _check_operands(op: Structured, operands: list[_Operand]) -> None:
    left, right = (set(operand.loops) for operand in operands)
    is_covered = set(range(op.loop_count)) <= left | right
    if not is_covered or not set(op.reduction_loops) <= left & right:
        raise Refusal(
            "it has a loop that its two operands do not share as in a matmul; "
            "do that sum or broadcast in a separate op"
        )


def check_floats(op: Structured, operands: list[ir.Value], options: Options) -> None:
    if element_type(op.op.result) not in ("bf16", "f16", "f32"):
        raise Refusal(f"it sums in {element_type(op.op.result)}; the NPU sums in f32, so use that")
    if (narrow := element_type(operands[0])).startswith(TINY_FLOATS):
        raise Refusal(f"each product is rounded to {narrow}; widen the operands before multiplying")
    inexact = [operand for operand in operands if not fits_bf16(operand)]
    if inexact and options.precision != "fast":
        steps = Tracer(_is_cast).trace(inexact[0]).steps
        source = next(step.type for step in steps if integer_width(step.type) is None)
        raise rounding_refusal(source)


def check_integers(total: Sum, multiplication: ir.Operation, ranges: list[Range]) -> None:
    """Sums in i32 are right in their low 32 bits, whatever overflows."""
    op = total.op
    width, product_width = (
        integer_width(element_type(value)) for value in (op.op.result, multiplication.result)
    )
    if width is None or product_width is None:
        raise Refusal("it sums values of type index; use i32")
    largest = ranges[0].magnitude * ranges[1].magnitude
    widenings = op.ops_behind(total.term)[len(op.ops_behind(multiplication.result)) :]
    if product_width < width:
        may_wrap = not Range(0, largest).fits(product_width)
        is_unsigned = any(each.name == "arith.extui" for each in widenings)
        if may_wrap or (is_unsigned and min(each.low for each in ranges) < 0):
            raise Refusal(
                f"each product wraps in i{product_width} before it is summed; "
                "widen the operands before multiplying"
            )
    if width > 32 and not _uses_low_bits_only(op.op.result):
        terms = product(loop_sizes(op)[loop] for loop in op.reduction_loops).static
        if terms is None or not Range(0, largest * terms).fits(32):
            raise Refusal(f"its i{width} sums may not fit the NPU's 32 bits; use an i32 result")


def integer_operands(ranges: list[Range]) -> tuple[str, list[bool]]:
    """Gives the narrowest type that holds both operands, and whether each is signed in it."""
    width = next((bits for bits in (8, 16) if _all_fit(ranges, bits)), 32)
    return f"i{width}", [each.fits(width) or width == 32 for each in ranges]


def _all_fit(ranges: list[Range], width: int) -> bool:
    return all(each.fits(width) or each.fits(width, signed=False) for each in ranges)


def _uses_low_bits_only(value: ir.Value) -> bool:
    """PyTorch's integer products are summed in i64, then truncated."""

    def truncates(user: ir.Operation) -> bool:
        op = Structured.of(user)
        return (
            op is not None
            and op.input_count == 1
            and [scalar.name for scalar in ops_in(op.body)] == ["arith.trunci", "linalg.yield"]
            and all((integer_width(element_type(each)) or 64) <= 32 for each in user.results)
        )

    return all(map(truncates, users(value)))


def _isolate(op: Structured, operand: ir.Value) -> _Operand:
    """Makes a tensor of the operand's values, over just the loops that it depends on."""
    inputs = op.operands_behind(operand)
    if op.operand_behind(operand) is not None and is_tensor(op.operands[inputs[0]]):
        return _Operand(op.operands[inputs[0]], op.loops_of_operand(inputs[0]))
    indexed = sorted((op.loops_of_operand(each) for each in inputs), key=len, reverse=True)
    loops = tuple(dict.fromkeys(loop for each in indexed for loop in each if loop is not None))
    maps = [
        building.indexing_map(
            len(loops), tuple(None if loop is None else loops.index(loop) for loop in each)
        )
        for each in (*map(op.loops_of_operand, inputs), loops)
    ]

    def body(*elements: ir.Value) -> ir.Value:
        return building.recompute(op, operand, inputs, elements[:-1])

    output = building.empty([loop_sizes(op)[loop] for loop in loops], str(operand.type))
    tensor = building.generic([*(op.operands[each] for each in inputs), output], maps, body)
    return _Operand(tensor, loops)


def _is_cast(op: Structured) -> bool:
    """Tells whether the op converts its one input, and changes no value that bf16 can hold."""
    scalars = ops_in(op.body)[:-1]
    if not op.is_elementwise or len(op.operands) != 2 or op.input_count != 1 or len(scalars) != 1:
        return False
    if element_type(op.op.result).startswith(TINY_FLOATS):
        return False
    cast = scalars[0]
    is_chain = op.operand_behind(cast.operands[0]) == 0 if len(cast.operands) else False
    return is_chain and cast.name in _SIGNED_CASTS + _UNSIGNED_CASTS and op.yielded == [cast.result]


def converted(tensor: ir.Value, type_name: str) -> ir.Value:
    """Gives `tensor` in another type. The cast goes before any rearranging, which is free."""
    passed: list[ir.Operation] = []
    signed = True
    while element_type(tensor) != type_name and len(passed) < MAX_DEPTH:
        source = producer(tensor)
        if source is None or not len(source.operands) or not is_tensor(source.operands[0]):
            break
        if source.name not in RESHAPES or is_encoded(source.operands[0]):
            if (op := Structured.of(source)) is None or len(op.operands) != 2:
                break
            if op.moved_operand != 0:
                is_signed = ops_in(op.body)[0].name in _SIGNED_CASTS
                # Extending with the sign and then with zeros is not one extension.
                if not _is_cast(op) or (is_signed and not signed):
                    break
                signed = is_signed
        passed.append(source)
        tensor = source.operands[0]
    if element_type(tensor) != type_name:
        tensor = building.cast_elements(tensor, type_name, signed=signed)
    for source in reversed(passed):
        tensor = _moved(source, tensor)
    return tensor


def _moved(op: ir.Operation, source: ir.Value) -> ir.Value:
    """Rearranges `source` as `op` does its own operand."""
    if (structured := Structured.of(op)) is not None:
        output = building.empty_like(op.operands[1], element_type(source))
        return building.generic([source, output], structured.maps, lambda element, _: element)
    attributes = {name: op.attributes[name] for name in op.attributes}
    result = building.tensor_type(shape_of(op.result), element_type(source))
    return building.make(op.name, result, source, *list(op.operands)[1:], **attributes)
