"""Rewrites a host module for IREE's own tools, which can reach us only from inside a dispatch.

Each call of `amdaie.launch` becomes a CPU dispatch that calls the executable plugin. Its bindings,
all as bytes, are the payload, the ordinal and the call's numbers, the call's buffers, and then the
results. Stored modules depend on that order; plugin/server.h and runtime/plugin.py rely on it.
"""

from collections.abc import Sequence
from itertools import count

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import BUFFERS, LAUNCH, NOTE, NUMBERS
from amdaie_flow.frontend.reading.structured import nested_ops
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.signature import DTYPES

_IMPORT = "amdaie_plugin_launch_v1"
_BYTES = "tensor<?xi8>"
# Without `offset: ?`, a binding that starts inside its buffer is silently read from the start.
_BINDING = "memref<?xi8, strided<[1], offset: ?>>"

_PACK_NUMBERS = f"""
util.func private @amdaie.pack_numbers(%ordinal: i64, %numbers: {NUMBERS}) -> !hal.buffer
    attributes {{inlining_policy = #util.inline.never}} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %any_queue = arith.constant -1 : i64
  %count = util.list.size %numbers : {NUMBERS}
  %words = arith.addi %count, %c1 : index
  %size = arith.muli %words, %c8 : index
  %device = hal.devices.get %c0 : !hal.device
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %type = hal.memory_type<"HostVisible|DeviceVisible"> : i32
  %usage = hal.buffer_usage<"Transfer|DispatchStorage|Mapping"> : i32
  %buffer = hal.allocator.allocate<%allocator : !hal.allocator>
      affinity(%any_queue) type(%type) usage(%usage) : !hal.buffer{{%size}}
  hal.buffer.store<%buffer : !hal.buffer>[%c0] value(%ordinal : i64)
  scf.for %word = %c1 to %words step %c1 {{
    %place = arith.subi %word, %c1 : index
    %number = util.list.get %numbers[%place] : {NUMBERS}
    %offset = arith.muli %word, %c8 : index
    hal.buffer.store<%buffer : !hal.buffer>[%offset] value(%number : i64)
  }}
  util.return %buffer : !hal.buffer
}}
"""


def call_plugin(module: ir.Operation, dispatches: Sequence[Dispatch], payload: bytes) -> None:
    launchers: dict[str, str] = {}
    for call in _calls(module, NOTE):
        call.erase()
    for call in _calls(module, LAUNCH):
        dispatch = dispatches[call.operands[0].owner.attributes["value"].value]
        sources = len({each.source for each in dispatch.arguments} - {None})
        with building.before(call):
            sizes = _result_bytes(dispatch, call.operands[1], call.operands[2])
            name = f"amdaie_launch_{sources}_to_{len(sizes)}"
            launchers[name] = _launcher(name, sources, len(sizes), len(payload))
            callee = ir.FlatSymbolRefAttr.get(name)
            results = building.make("util.call", BUFFERS, *call.operands, *sizes, callee=callee)
        call.result.replace_all_uses_with(results)
        call.erase()
    if launchers:
        stored = f'util.global private @amdaie.payload = dense<"0x{payload.hex()}">'
        stored += f" : tensor<{len(payload)}xi8>"
        building.add_symbols(module, "\n".join([stored, _PACK_NUMBERS, *launchers.values()]))


def _calls(module: ir.Operation, callee: str) -> list[ir.Operation]:
    calls = (op for op in nested_ops(module) if op.name == "util.call")
    return [call for call in calls if call.attributes["callee"].value == callee]


def _result_bytes(dispatch: Dispatch, buffers: ir.Value, numbers: ir.Value) -> list[ir.Value]:
    """A result is as large as its source, or else reaches as far as its views do."""

    def compute(name: str, left: ir.Value, right: ir.Value) -> ir.Value:
        return building.make(f"arith.{name}", "index", left, right)

    def size_of(size: int | _Place) -> ir.Value:
        if not isinstance(size, _Place):
            return building.number(size)
        number = building.make("util.list.get", "i64", numbers, building.number(size))
        return building.index_cast(number, "index")

    _, layouts = dispatch.filled(map(_Place, count()))
    sizes: dict[int, ir.Value] = {}
    for argument, result, layout in zip(dispatch.arguments, dispatch.results, layouts, strict=True):
        if result is None:
            continue
        if argument.source is not None:
            source = building.make(
                "util.list.get", "!hal.buffer", buffers, size_of(argument.source)
            )
            sizes[result] = building.make("hal.buffer.length", "index", source)
            continue
        one, end = size_of(1), compute("addi", size_of(layout.offset), size_of(1))
        is_filled = one
        for size, stride in layout.dimensions:
            span = compute("muli", compute("subi", size_of(size), one), size_of(stride))
            end, is_filled = compute("addi", end, span), compute("minsi", is_filled, size_of(size))
        width = compute("muli", is_filled, size_of(DTYPES[argument.element_type].itemsize))
        total = compute("muli", end, width)
        sizes[result] = compute("maxsi", sizes.get(result, total), total)
    return [sizes[result] for result in range(len(sizes))]


class _Place(int):
    """Stands for the run-time number at this place in a call's list."""


def _launcher(name: str, sources: int, results: int, payload_bytes: int) -> str:
    """A function like `amdaie.launch` that also takes the size of each result."""
    every = range(2 + sources + results)
    read, written = every[: 2 + sources], every[2 + sources :]
    tensor = f"{_BYTES}{{%size#}}"
    return f"""
{_executable(name, len(every), written.start)}
util.func private @{name}(%ordinal: i64, %buffers: {BUFFERS}, %numbers: {NUMBERS}
    {_each(", %size#: index", written, "")}) -> {BUFFERS}
    attributes {{inlining_policy = #util.inline.never}} {{
  %size0 = arith.constant {payload_bytes} : index
  %payload = util.global.load immutable @amdaie.payload : tensor<{payload_bytes}xi8>
  %tensor0 = flow.tensor.reshape %payload : tensor<{payload_bytes}xi8> -> {_BYTES}{{%size0}}
  %buffer1 = util.call @amdaie.pack_numbers(%ordinal, %numbers) : (i64, {NUMBERS}) -> !hal.buffer
  {"".join(f"%place{each} = arith.constant {each - 2} : index " for each in read[2:])}
  {_each(f"%buffer# = util.list.get %buffers[%place#] : {BUFFERS}", read[2:])}
  {_each("%size# = hal.buffer.length<%buffer# : !hal.buffer> : index", read[1:])}
  {_each(f"%tensor# = hal.tensor.import %buffer# : !hal.buffer -> {tensor}", read[1:])}
  {_each("%tensor#", written, ", ")} = flow.dispatch @{name}_executable::@{name}(
      {_each("%tensor#", read, ", ")}, {_each("%size#", every, ", ")})
      : ({_each(tensor, read, ", ")}, {_each("index", every, ", ")})
      -> ({_each(tensor, written, ", ")})
  {_each(f"%buffer# = hal.tensor.export %tensor# : {tensor} -> !hal.buffer", written)}
  %results = util.list.construct [{_each("%buffer# : !hal.buffer", written, ", ")}] : {BUFFERS}
  util.return %results : {BUFFERS}
}}
"""


def _executable(name: str, bindings: int, first_result: int) -> str:
    """One workgroup, which hands the plugin the address and size of each binding."""
    every, read, written = range(bindings), range(first_result), range(first_result, bindings)
    operands = f"index, index, {_each('memref<i8>, index, index', every, ', ')}"
    subspan = f"stream.binding.subspan %binding#[%c0] : !stream.binding -> {_BINDING}{{%size#}}"
    metadata = f"iree_codegen.extract_strided_metadata %view# : {_BINDING}"
    metadata += " -> memref<i8>, index, index, index"
    return f"""
stream.executable private @{name}_executable {{
  stream.executable.export public @{name} workgroups() -> (index, index, index) {{
    %c1 = arith.constant 1 : index
    stream.return %c1, %c1, %c1 : index, index, index
  }}
  builtin.module {{
    func.func private @{name}_import({operands})
        attributes {{hal.import.name = "{_IMPORT}", llvm.bareptr = true}}
    func.func @{name}({_each("%binding#: !stream.binding", read, ", ")},
        {_each("%size#: index", every, ", ")}, {_each("%binding#: !stream.binding", written, ", ")}
    ) {{
      %c0 = arith.constant 0 : index
      %count = arith.constant {bindings} : index
      %first_result = arith.constant {first_result} : index
      {_each(f"%view# = {subspan}", every)}
      {_each(f"%base#, %offset#, %length#, %stride# = {metadata}", every)}
      func.call @{name}_import(%count, %first_result,
          {_each("%base#, %offset#, %size#", every, ", ")}) : ({operands}) -> ()
      return
    }}
  }}
}}
"""


def _each(template: str, numbers: range, separator: str = "\n") -> str:
    """`template` for each number, which takes the place of its `#`."""
    return separator.join(template.replace("#", str(number)) for number in numbers)
