"""Makes a kernel of each call to the external function `@amdaie_flow.paged_prefill`.

IREE's import would turn such a call into one on buffers, or refuse it. So it goes through the
import as an optimisation barrier on its arguments, whose first result has the right type.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.diagnostics import error_at
from amdaie_flow.frontend.paged_signature import FUNCTION, INDICES, check_types, with_sequence_axis
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.kernel import Kernel, Memref, Result
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.extent import ONE, Extent, constant, extent_of, product, sizes_of
from amdaie_flow.frontend.reading.structured import (
    element_type,
    nested_ops,
    ops_in,
    producer,
    shape_of,
)
from amdaie_flow.frontend.reading.view import contiguous
from amdaie_flow.frontend.signatures import entry_block, shaped_type
from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_flow.runtime.signature import Signature
from amdaie_passes.errors import Error
from amdaie_passes.paged_geometry import (
    ARGUMENTS,
    INTERLEAVED_ARGUMENTS,
    Geometry,
    Shape,
    axis_numbers,
    geometry_of,
    input_names,
)

_SEPARATE, _INTERLEAVED = (
    [name for name in names if name not in ("v_codebook", "query_starts", "result")]
    for names in (ARGUMENTS, INTERLEAVED_ARGUMENTS)
)
"""These are the arguments that each kind of cache requires."""
_BLOCKS = ("k_blocks", "v_blocks")
_BARRIER = "util.optimization_barrier"


class PagedCall(NamedTuple):
    """A call, as its barrier holds it."""

    tensors: dict[str, ir.Value]
    scale: ir.Value
    blocks: tuple[ir.Attribute, ...]
    """These count the scales of a key and of a value."""

    @staticmethod
    def of(barrier: ir.Operation) -> "PagedCall":
        *tensors, scale, keys, values = barrier.operands
        named = dict(zip(input_names(len(tensors)), tensors, strict=True))
        return PagedCall(named, scale, tuple(x.owner.attributes["value"] for x in (keys, values)))

    @property
    def pages(self) -> ir.Value:
        """This tensor begins with the pages, and the slots of each."""
        return self.tensors["cache" if "cache" in self.tensors else "k_codes"]

    @property
    def geometry(self) -> Geometry:
        types = {name: _tensor_type(name, value) for name, value in self.tensors.items()}
        return _geometry(types, [each.value for each in self.blocks])


def shield_paged_calls(source: Source, module: ir.Operation, options: Options) -> None:
    """Checks each call before the import, and puts a barrier in its place."""
    declarations = {
        op.attributes["sym_name"].value: op
        for op in ops_in(module.regions[0].blocks[0])
        if op.name in ("func.func", "util.func")
        and op.attributes["sym_name"].value.startswith(FUNCTION)
        and not len(op.regions[0].blocks)
    }
    for op in [each for each in nested_ops(module) if each.name in ("func.call", "util.call")]:
        if (declaration := declarations.get(op.attributes["callee"].value)) is not None:
            try:
                _shield(op, declaration, options)
            except Error as error:
                raise error_at(source, op.location, f"@{FUNCTION}: {error}") from None
    for declaration in declarations.values():
        declaration.erase()


def _shield(call: ir.Operation, declaration: ir.Operation, options: Options) -> None:
    values = _by_name(list(call.operands))
    types = {name: _tensor_type(name, value) for name, value in values.items()}
    check_types({name: element for name, (_, element) in types.items()}, options.precision)
    attributes = {each: op.attributes[each] for op in (declaration, call) for each in op.attributes}
    geometry = _geometry(types, [_blocks(name, attributes.get(name)) for name in _BLOCKS])
    if [result.type for result in call.results] != [values["q"].type]:
        raise Error(f"there is one result, of q's type: {values['q'].type}")

    scale = _scale(attributes.get("scale"), default=1 / math.sqrt(geometry.width))
    for dialect in ("arith", "util", "torch_c"):
        call.context.get_dialect_descriptor(dialect)  # Loads it.
    with ir.InsertionPoint(call), ir.Location.name(FUNCTION, call.location):
        operands = [_builtin(values[name], *types[name]) for name in input_names(len(values))]
        operands.append(building.make("arith.constant", "f32", value=scale))
        operands += [
            building.number(each.blocks, "i64") for each in (geometry.keys, geometry.values)
        ]
        barrier = ir.Operation.create(_BARRIER, [each.type for each in operands], operands)
    with building.before(call):
        result = barrier.results[0]
        if result.type != call.result.type:
            result = building.make("torch_c.from_builtin_tensor", call.result.type, result)
    call.result.replace_all_uses_with(result)
    call.erase()


def _by_name(operands: Sequence[ir.Value]) -> dict[str, ir.Value]:
    # A call with too few separate arrays is told from an interleaved one by what follows the codes.
    follows = operands[4:5] and shaped_type(str(operands[4].type))
    required = _INTERLEAVED if follows and len(follows[0]) == 1 else _SEPARATE
    values, rest = dict(zip(required, operands, strict=False)), list(operands[len(required) :])
    if rest and "f" in _tensor_type("v_codebook", rest[0])[1]:
        values["v_codebook"] = rest.pop(0)
    if len(values) < len(required) or len(rest) > 1:
        raise Error(
            f"the arguments are {', '.join(required)}, then optionally v_codebook, "
            f"then optionally query_starts; this call has {len(operands)}"
        )
    values.setdefault("v_codebook", values["codebook"])
    return values | dict(zip(["query_starts"], rest, strict=False))


def _tensor_type(name: str, value: ir.Value) -> tuple[Shape, str]:
    if (shaped := shaped_type(str(value.type))) is None or "!torch.tensor" in str(value.type):
        raise Error(f"{name} must be a tensor of known rank, not {value.type}")
    return shaped[0], re.sub(r"^si", "i", shaped[1])


def _geometry(types: Mapping[str, tuple[Shape, str]], blocks: Sequence[int]) -> Geometry:
    shapes = {name: with_sequence_axis(name, shape) for name, (shape, _) in types.items()}
    return geometry_of(shapes, blocks)


def _blocks(name: str, given: ir.Attribute | None) -> int:
    if given is not None and not isinstance(given, ir.IntegerAttr):
        raise Error(f"{name} must be an integer, not {given}")
    return 1 if given is None else int(given.value)


def _scale(given: ir.Attribute | None, default: float) -> ir.Attribute:
    if given is not None and not isinstance(given, ir.FloatAttr):
        raise Error(f"scale must be a float, not {given}")
    scale = ir.FloatAttr.get(ir.F32Type.get(), default if given is None else given.value)
    if not math.isfinite(scale.value):
        raise Error(f"scale must be finite in f32, not {given}")
    return scale


def _builtin(value: ir.Value, shape: Shape, element: str) -> ir.Value:
    if not str(value.type).startswith("!torch"):
        return value
    tensor = building.tensor_type(shape, element.removeprefix("u"))
    return building.make("torch_c.to_builtin_tensor", tensor, value)


def recognize(placement: Placement) -> None:
    for call in list(filter(is_paged_call, placement.ops())):
        placement.launch(_kernel(call))


def is_paged_call(op: ir.Operation) -> bool:
    return op.name == _BARRIER and f'"{FUNCTION}"' in str(op.location)


def with_paged_inputs(signature: Signature, module: ir.Operation) -> Signature:
    """Call it once the calls are shielded, and before the import hides the arguments."""
    entry, tables, scales = entry_block(signature, module), [], []
    for call in map(PagedCall.of, filter(is_paged_call, ops_in(entry) if entry else ())):
        indices = [call.tensors[name] for name in INDICES if name in call.tensors]
        values = list(map(_unconverted, (call.tensors["q"], call.pages, *indices)))
        if all(value.owner == entry for value in values):
            tables.append(tuple(ir.BlockArgument(value).arg_number for value in values))
            if (geometry := call.geometry).is_interleaved:
                scales.append((tables[-1][1], geometry.slot.offsets[2]))
    return replace(signature, paged_inputs=tuple(tables), paged_scales=tuple(scales))


def _unconverted(value: ir.Value) -> ir.Value:
    op = producer(value)
    return op.operands[0] if op and op.name == "torch_c.to_builtin_tensor" else value


def _kernel(call: ir.Operation) -> Kernel:
    """What is f16 is rounded on the CPU, as for any kernel under `fast`."""
    paged = PagedCall.of(call)
    with building.before(call):
        roots = {
            name: building.cast_elements(each, "bf16") if element_type(each) == "f16" else each
            for name, each in paged.tensors.items()
        }
        macs = _macs(paged)
        result = _result(call, roots["q"])
    arguments = {name: _memref(name, root) for name, root in roots.items()}
    arguments["result"] = replace(_memref("result", result), root=None, result=0)
    attributes = {"scale": paged.scale.owner.attributes["value"]}
    attributes |= dict(zip(_BLOCKS, paged.blocks, strict=True)) if "cache" in roots else {}

    def body(*operands: ir.Value) -> None:
        ir.Operation.create("amdaie.paged_attention", [], operands, attributes)

    results = (Result(result, tuple(sizes_of(paged.tensors["q"]))),)
    call.erase()
    return Kernel("paged-attention", arguments, body, macs, (result.owner.operation,), results)


def _result(call: ir.Operation, queries: ir.Value) -> ir.Value:
    """Stands for what the kernel writes, which is f32 where the call's result is f16."""
    is_f16 = element_type(call.results[0]) == "f16"
    result = building.empty_like(queries, "f32" if is_f16 else "bf16")
    call.results[0].replace_all_uses_with(
        building.cast_elements(result, "f16") if is_f16 else result
    )
    return result


def _memref(name: str, tensor: ir.Value) -> Memref:
    shape = with_sequence_axis(name, tuple(shape_of(tensor)))
    sizes = [ONE] * (len(shape) - len(shape_of(tensor))) + sizes_of(tensor)
    element = element_type(tensor).lstrip("su")
    return Memref(element, tensor, (), tuple(contiguous(sizes)), axis_numbers(name), shape)


def _macs(call: PagedCall) -> Extent:
    """Counts them as if every query saw a whole row of the table and the whole chunk."""
    queries = sizes_of(call.tensors["q"])
    cached = sizes_of(call.tensors["block_table"])[-1] * sizes_of(call.pages)[1]
    if cached.static is not None and queries[0].static is not None:
        keys = constant(cached.static + queries[0].static)
    else:
        keys = extent_of(building.add(building.index(cached), building.index(queries[0])))
    return product([constant(2), keys, *queries])
