"""What the public functions take and return."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from iree.compiler import ir

from amdaie_flow.frontend.diagnostics import error_at
from amdaie_flow.frontend.plain_integers import is_plain_integer
from amdaie_flow.frontend.reading.structured import ops_in, producer, users
from amdaie_flow.frontend.source import Source
from amdaie_flow.runtime.signature import DTYPES, Signature, SizeRule, ValueType

INTERFACE = "amdaie.interface"
"""A function's attribute: the fields of its `Signature` that its types do not give, as JSON."""

_SCALARS = {"index": "i64", "!torch.int": "i64", "!torch.float": "f64", "!torch.bool": "i1"}
_SCALARS |= {name: name for name in ("i1", "i8", "i16", "i32", "i64", "f32", "f64")}


def declared_signatures(source: Source, module: ir.Operation) -> list[Signature]:
    """Reads the module as written, since IREE's import forgets which integers are unsigned."""
    signatures = []
    for name, function in _public_functions(module).items():
        blocks = list(function.regions[0].blocks)
        returns = [op for op in (ops_in(block)[-1] for block in blocks) if "return" in op.name]
        sides = (blocks[0].arguments, returns[0].operands if returns else ())
        inputs, outputs = (
            tuple(each for value in side for each in _value_types(source, function, value))
            for side in sides
        )
        extra = (
            json.loads(function.attributes[INTERFACE].value)
            if INTERFACE in function.attributes
            else {}
        )
        rules = tuple(SizeRule(**rule) for rule in extra.get("size_rules", ()))
        signatures.append(
            Signature(name, inputs, outputs, size_rules=rules, structure=extra.get("structure"))
        )
    if not signatures:
        raise error_at(source, module.location, "the module has no public function to compile")
    return signatures


def shaped_type(text: str) -> tuple[tuple[int | None, ...], str] | None:
    """The shape and element type of a ranked tensor, builtin or PyTorch's."""
    match = re.fullmatch(r"tensor<((?:[\d?]+x)*)(complex<\w+>|\w+)(?:,.*)?>", text)
    if not (match := match or re.fullmatch(r"!torch\.v?tensor<\[([\d?,]*)\],(.+)>", text)):
        return None
    sizes = re.findall(r"[\d?]+", match[1])
    return tuple(None if size == "?" else int(size) for size in sizes), match[2]


def _public_functions(module: ir.Operation) -> dict[str, ir.Operation]:
    return {
        op.attributes["sym_name"].value: op
        for op in ops_in(module.regions[0].blocks[0])
        if op.name in ("func.func", "util.func")
        and len(op.regions[0].blocks)
        and (
            "sym_visibility" not in op.attributes
            or op.attributes["sym_visibility"].value == "public"
        )
    }


def _value_types(source: Source, function: ir.Operation, value: ir.Value) -> Iterator[ValueType]:
    pending = [_tensor_behind(value) if str(value.type) == "!hal.buffer_view" else value.type]
    while pending:
        value_type = pending.pop()
        text = str(value_type)
        shape, element = shaped_type(text) or ((), "")
        if isinstance(value_type, ir.TupleType):  # IREE flattens StableHLO's tuples.
            pending += map(value_type.get_type, reversed(range(value_type.num_types)))
        elif text in _SCALARS:
            yield ValueType(_SCALARS[text], (), is_scalar=True)
        elif (element := re.sub(r"^si", "i", element)) in DTYPES:
            yield ValueType(element, shape)
        else:
            name = function.attributes["sym_name"].value
            cause = (
                f"@{name} has {text} in its signature, which has no NumPy counterpart; "
                "use tensors of known rank with whole-byte elements, or make the function private"
            )
            raise error_at(source, function.location, cause)


def _tensor_behind(view: ir.Value) -> ir.Type:
    for op in filter(None, (producer(view), *users(view))):
        for name in ("source_encoding", "target_encoding"):
            if op.name.startswith("hal.tensor.") and name in op.attributes:
                return op.attributes[name].value
    return view.type


def with_plain_integers(signature: Signature, module: ir.Operation) -> Signature:
    entry = entry_block(signature, module)
    places = (
        place
        for place, each in enumerate(signature.inputs)
        if re.fullmatch(r"u?i(32|64)", each.element_type)
        and entry is not None
        and is_plain_integer(entry.arguments[place])
    )
    return replace(signature, plain_integers=tuple(places))


def entry_block(signature: Signature, module: ir.Operation) -> ir.Block | None:
    functions = _public_functions(module)
    function = functions.get(f"{signature.name}$async", functions.get(signature.name))
    return None if function is None else function.regions[0].blocks[0]
