"""The weights that a model takes from archives, and baking them into the host module."""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from iree.compiler import ir

from amdaie_flow.frontend.reading.structured import integer_width, nested_ops, ops_in
from amdaie_flow.runtime.parameters import Parameter, scoped_archives
from amdaie_flow.runtime.signature import DTYPES

_OLD_SPELLING, _NEW_SPELLING = "#stream.parameter.named", "#flow.parameter.named"
_STRING = r'"(?:[^"\\]|\\.)*"'
_NAMED = re.compile(
    rf"#(?:flow|stream)\.parameter\.named<(?:({_STRING})::)?({_STRING})(?:, ({{.*}}))?> : ", re.S
)


def import_flags(parameters: Sequence[str | Path]) -> list[str]:
    flags = [
        f"--iree-parameter-import={scope}={path}" if scope else f"--iree-parameter-import={path}"
        for scope, path in scoped_archives(parameters)
    ]
    return flags and [*flags, f"--iree-parameter-import-maximum-size={sys.maxsize}"]


def respell_parameters(module: ir.Operation) -> None:
    """Exporters write both spellings, and IREE imports only one."""
    for op in ops_in(module.regions[0].blocks[0]):
        value = _opaque(op, "initial_value") if op.name == "util.global" else None
        if value is not None and str(value).startswith(_OLD_SPELLING):
            text = _NEW_SPELLING + str(value).removeprefix(_OLD_SPELLING)
            op.attributes["initial_value"] = ir.Attribute.parse(text)


def check_archives(module: ir.Operation, names: Sequence[str | Path]) -> None:
    """Archives that are baked in must hold every weight of their scopes, at its size."""
    if names:
        from amdaie_flow.runtime.archives import Archives  # It loads IREE's runtime.

        archives = Archives(names)
        archives.check(each for each in parameters_in(module) if archives.has_scope(each.scope))


def parameters_in(module: ir.Operation) -> Iterator[Parameter]:
    """The weights from archives that the module reads."""
    ops = list(nested_ops(module))
    used = {op.attributes["global"].value for op in ops if "global" in op.attributes}
    for op in ops:
        if op.name == "util.global" and op.attributes["sym_name"].value in used:
            parameter = parameter_of(op, "initial_value")
        else:
            parameter = parameter_of(op, "value") if op.name == "flow.tensor.constant" else None
        if parameter is not None:
            yield parameter


def parameter_of(op: ir.Operation, attribute: str) -> Parameter | None:
    """The bindings have no class for IREE's attribute, so this reads its text."""
    if (value := _opaque(op, attribute)) is None:
        return None
    if not (match := _NAMED.match(str(value))) or (size := tensor_bytes(value.type)) is None:
        return None
    scope, key, settings = (ir.Attribute.parse(text or '""') for text in match.groups())
    has_offset = isinstance(settings, ir.DictAttr) and "offset" in settings
    kind = str(value.type).removeprefix("tensor<").removesuffix(">")
    offset = settings["offset"].value if has_offset else None
    return Parameter(scope.value, key.value, kind, size, offset)


def _opaque(op: ir.Operation, name: str) -> ir.Attribute | None:
    """The attribute, unless it holds elements, which would take long to print."""
    try:
        value = op.attributes[name]
    except (KeyError, TypeError):  # The bindings raise the second for complex elements.
        return None
    return None if isinstance(value, ir.DenseElementsAttr | ir.DenseResourceElementsAttr) else value


def tensor_bytes(kind: ir.Type) -> int | None:
    """IREE stores a boolean in a byte, and packs integers that are narrower than one."""
    if not isinstance(kind, ir.RankedTensorType) or not kind.has_static_shape:
        return None
    name = str(kind.element_type)
    bits = 8 * DTYPES[name].itemsize if name in DTYPES else integer_width(name.lstrip("su"))
    return None if bits is None or bits.bit_count() > 1 else -(-math.prod(kind.shape) * bits // 8)
