"""Makes a kernel of each call to a function that was written with `amdaie_flow.tile`.

Such a call is to an external function, or is PyTorch's custom op. Either holds the definition. As
for paged attention, it goes through IREE's import as an optimisation barrier: on its arguments, and
on an empty tensor for each result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from iree.compiler import ir

from amdaie_flow.frontend.diagnostics import error_at
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import Calls
from amdaie_flow.frontend.partition.kernel import Kernel, Memref, Result
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.extent import ZERO, Extent, constant, extent_of, product, sizes_of
from amdaie_flow.frontend.reading.structured import element_type, host_ops, nested_ops, ops_in
from amdaie_flow.frontend.reading.view import contiguous
from amdaie_flow.frontend.signatures import shaped_type
from amdaie_flow.frontend.source import Source
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow.tile.definition import Definition

_DEFINITION = "amdaie.kernel"
_CUSTOM_OP = "torch.amdaie.kernel"
_BARRIER = "util.optimization_barrier"


def shield_kernel_calls(source: Source, module: ir.Operation) -> None:
    """Checks each call before the import, and puts a barrier in its place."""
    declarations = {
        op.attributes["sym_name"].value: op
        for op in ops_in(module.regions[0].blocks[0])
        if _DEFINITION in op.attributes and op.name in ("func.func", "util.func")
    }
    for op in list(nested_ops(module))[::-1]:
        try:
            if op.name in ("func.call", "util.call"):
                if (declaration := declarations.get(op.attributes["callee"].value)) is not None:
                    _shield(op, _lines(declaration), list(op.operands), list(op.results))
                    op.erase()
            elif op.name == "torch.operator" and op.attributes["name"].value == _CUSTOM_OP:
                _shield_custom_op(op)
        except Error as error:
            raise error_at(source, op.location, str(error)) from None
    for declaration in declarations.values():
        declaration.erase()


def _lines(declaration: ir.Operation) -> str:
    lines = declaration.attributes[_DEFINITION]
    is_text = isinstance(lines, ir.ArrayAttr) and all(isinstance(x, ir.StringAttr) for x in lines)
    if not is_text or len(declaration.regions[0].blocks):
        raise Error(f"{_DEFINITION} is an array of strings, on a function that has no body")
    return "\n".join(line.value for line in lines)


def _shield_custom_op(op: ir.Operation) -> None:
    """The op takes a list and a string, and gives a list."""
    listed, text = (each.owner.operation for each in op.operands)
    users = [use.owner.operation for use in op.result.uses]
    if (listed.name, text.name, *(each.name for each in users)) != (
        "torch.prim.ListConstruct",
        "torch.constant.str",
        "torch.prim.ListUnpack",
    ):
        raise Error(f"{_CUSTOM_OP} takes a literal list and a literal string, and is unpacked")
    _shield(op, text.attributes["value"].value, list(listed.operands), list(users[0].results))
    users[0].erase()
    op.erase()


def _definition(text: str) -> Definition:
    from amdaie_flow.tile.definition import Definition  # Most models do without xDSL here.

    return Definition.parse(text)


def _shield(
    call: ir.Operation, text: str, inputs: Sequence[ir.Value], results: Sequence[ir.Value]
) -> None:
    definition = _definition(text)
    for role, values, wanted in (
        ("argument", inputs, definition.inputs),
        ("result", results, definition.outputs),
    ):
        if len(values) != len(wanted):
            raise Error(f"{definition.name} has {len(wanted)} {role}s, not {len(values)}")
        for number, (value, memory) in enumerate(zip(values, wanted, strict=True)):
            if not _fits(value.type, ir.Type.parse(str(memory))):
                expected = str(memory).replace("memref", "tensor", 1)
                raise Error(f"{role} {number} of {definition.name} is {expected}, not {value.type}")
    _check_sizes(definition, [*inputs, *results])
    for dialect in ("arith", "tensor", "util", "torch_c"):
        call.context.get_dialect_descriptor(dialect)  # Loads it.
    with building.before(call):
        operands = [_converted(each, _builtin(each.type), "to") for each in inputs]
        numbers = list(definition.kernel.dimensions.values())
        homes = {
            n: (x, a) for x, own in zip(operands, numbers, strict=False) for a, n in enumerate(own)
        }
        for result, own in zip(results, numbers[len(inputs) :], strict=True):
            kind = _builtin(result.type)
            dynamic = (n for axis, n in enumerate(own) if kind.is_dynamic_dim(axis))
            sizes = [building.dimension_size(*homes[number]) for number in dynamic]
            operands.append(building.make("tensor.empty", kind, *sizes))
        attributes = {_DEFINITION: ir.StringAttr.get(text)}
        barrier = ir.Operation.create(_BARRIER, [x.type for x in operands], operands, attributes)
        for result, new in zip(results, list(barrier.results)[len(inputs) :], strict=True):
            result.replace_all_uses_with(_converted(new, result.type, "from"))


def _builtin(kind: ir.Type) -> ir.RankedTensorType:
    shape, element = shaped_type(str(kind)) or ((), "none")
    return building.tensor_type(shape, element.removeprefix("s"))


def _converted(value: ir.Value, kind: ir.Type, direction: str) -> ir.Value:
    if value.type == kind:
        return value
    return building.make(f"torch_c.{direction}_builtin_tensor", kind, value)


def _fits(kind: ir.Type, wanted: ir.MemRefType) -> bool:
    if not str(kind).startswith(("tensor<", "!torch.vtensor<[")) or "ui" in str(kind):
        return False
    given = _builtin(kind)
    return (given.element_type, given.rank) == (wanted.element_type, wanted.rank) and all(
        wanted.is_dynamic_dim(axis) or size == given.shape[axis]
        for axis, size in enumerate(wanted.shape)
    )


def _check_sizes(definition: Definition, values: Sequence[ir.Value]) -> None:
    sizes: dict[int, int] = {}
    for value, numbers in zip(values, definition.kernel.dimensions.values(), strict=True):
        shape, _ = shaped_type(str(value.type)) or ((), "")
        for number, size in zip(numbers, shape, strict=True):
            if size is not None and sizes.setdefault(number, size) != size:
                raise Error(f"{definition.name} needs the sizes {sizes[number]} and {size} equal")


def _is_kernel_call(op: ir.Operation) -> bool:
    return op.name == _BARRIER and _DEFINITION in op.attributes


def recognize(placement: Placement) -> None:
    for call in list(filter(_is_kernel_call, placement.ops())):
        placement.launch(_kernel(call))


def evaluate_kernel_calls(module: ir.Operation, calls: Calls) -> None:
    """A module for the CPU alone calls each kernel's NumPy reference."""
    for call in list(filter(_is_kernel_call, host_ops(module))):
        text, kernel = call.attributes[_DEFINITION].value, _kernel(call)
        name, macs = _definition(text).name, kernel.macs.static
        reason = "this is the kernel's reference"
        calls.replace(kernel, Dispatch(name, "kernel", "cpu", reason, None, macs, definition=text))


def _kernel(call: ir.Operation) -> Kernel:
    from amdaie_passes.text import to_text

    definition = _definition(call.attributes[_DEFINITION].value)
    count, dimensions = len(definition.inputs), list(definition.kernel.dimensions.values())
    tensors = list(call.operands)
    # A static size is the one to use, and otherwise an input's.
    pairs = [
        pair
        for x, own in zip(tensors, dimensions, strict=True)
        for pair in zip(own, sizes_of(x), strict=True)
    ]
    sizes = dict(pairs[::-1]) | {number: size for number, size in pairs if size.static is not None}
    arguments, results = {}, []
    for place, (tensor, numbers) in enumerate(zip(tensors, dimensions, strict=True)):
        own = sizes_of(tensor) if place < count else [sizes[number] for number in numbers]
        arguments[f"{definition.function.args[place].name_hint or 'operand'}{place}"] = Memref(
            element_type(tensor),
            tensor if place < count else None,
            (),
            tuple(contiguous(own)),
            tuple(numbers),
            tuple(sizes[number].static for number in numbers),
            None if place < count else place - count,
        )
        if place >= count:
            results.append(Result(call.results[place], tuple(own)))
    generic = to_text(definition.function, generic=True)

    def body(*operands: ir.Value) -> None:
        function = ir.Operation.parse(generic)
        block = function.regions[0].blocks[0]
        for old, new in zip(block.arguments, operands, strict=True):
            old.replace_all_uses_with(new)
        ir.InsertionPoint.current.block.append(ops_in(block)[0])

    with building.before(call):
        macs = _macs(definition, sizes)
    return Kernel("kernel", arguments, body, macs, (call,), tuple(results))


def _macs(definition: Definition, sizes: dict[int, Extent]) -> Extent:
    terms = [product(map(_extent, each)) for each in definition.matmul_sizes(sizes)]
    if all(term.static is not None for term in terms):
        return constant(sum(term.static or 0 for term in terms)) if terms else ZERO
    total = building.index(terms[0])
    for term in terms[1:]:
        total = building.add(total, building.index(term))
    return terms[0] if len(terms) == 1 else extent_of(total)


def _extent(size: Extent | int) -> Extent:
    return constant(size) if isinstance(size, int) else size
