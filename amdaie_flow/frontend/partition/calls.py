"""Puts calls to the runtime into the host module, and keeps the table that explains them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from iree.compiler import ir

from amdaie_flow.frontend.partition import building, functions
from amdaie_flow.frontend.partition.kernel import Kernel, Memref
from amdaie_flow.frontend.reading.extent import Extent, sizes_of, static_sum
from amdaie_flow.frontend.reading.structured import (
    element_type,
    is_tensor,
    nested_ops,
    ops_in,
    shape_of,
)
from amdaie_flow.runtime.dispatch import Argument, Dispatch, Kind

LAUNCH, NOTE, EVALUATE = "amdaie.launch", "amdaie.note", "amdaie.evaluate"
BUFFERS, NUMBERS = "!util.list<!hal.buffer>", "!util.list<i64>"
_IMPORTS = {
    LAUNCH: f"(i64, {BUFFERS}, {NUMBERS}) -> {BUFFERS}",
    NOTE: f"(i64, {NUMBERS}) -> ()",
    EVALUATE: f"(i64, {BUFFERS}, {NUMBERS}) -> {BUFFERS}",
}
"""runtime/host.py serves them."""
_ROW = "amdaie.row"
_MAX_NAME_LENGTH = 100


class Calls:
    def __init__(self, module: ir.Operation) -> None:
        self._module = module
        self._rows: list[Dispatch] = []
        self._declared: set[str] = set()
        self.origins: dict[str, str] = {}
        """Each kernel's name gives the location of the first op that it stands for."""
        self._names: dict[str, str] = {}
        """Equal kernels share a function, so the key is a kernel's text without its name."""
        self._texts: list[str] = []

    @property
    def kernels(self) -> str:
        """Gives the module of stage `dispatch`. It tells the planner the order of the launches."""
        functions = ops_in(self._module.regions[0].blocks[0])
        calls = [ir.ArrayAttr.get(each) for each in map(self._launched, functions) if each[1:]]
        attributes = f"attributes {{amdaie.calls = {ir.ArrayAttr.get(calls)}}} " if calls else ""
        return "\n".join([f"module {attributes}{{", *self._texts, "}"])

    def _launched(self, function: ir.Operation) -> list[ir.Attribute]:
        calls = (op for op in nested_ops(function) if _ROW in op.attributes)
        rows = (self._rows[op.attributes[_ROW].value] for op in calls)
        return [ir.FlatSymbolRefAttr.get(row.kernel) for row in rows if row.kernel]

    def launch(self, function: str, kernel: Kernel) -> None:
        """Replace the kernel's ops by a call."""
        name = self._define(function, kernel)
        self.replace(
            kernel, Dispatch(name, kernel.kind, "npu", kernel.reason, name, kernel.macs.static)
        )

    def replace(self, kernel: Kernel, row: Dispatch) -> None:
        """The row gets the kernel's arguments."""
        memrefs = kernel.arguments.values()
        roots = list(dict.fromkeys(filter(None, (each.root for each in memrefs))))
        row = replace(row, arguments=tuple(_argument(memref, roots) for memref in memrefs))
        numbers = [[kernel.macs]]
        for memref in memrefs:
            numbers += [list(memref.offset), *([run.size] for run in memref.runs)]
            numbers += ([run.stride] for run in memref.runs)
        with building.before(kernel.replaces[-1]):
            buffers = self.call(row, [*map(export, roots)], numbers)
            for place, result in enumerate(kernel.results):
                value = result.value
                sizes = building.dynamic_sizes(shape_of(value), result.sizes)
                value.replace_all_uses_with(imported(buffers, place, value.type, sizes))
        for op in reversed(kernel.replaces):
            op.erase()

    def _define(self, caller: str, kernel: Kernel) -> str:
        function = functions.function_of(kernel, "kernel")
        if (key := functions.text_of(function)) not in self._names:
            self._names[key] = name = f"{plain_name(caller)}_dispatch_{len(self._names)}"
            self.origins[name] = str(kernel.replaces[0].location)
            function.attributes["sym_name"] = ir.StringAttr.get(name)
            self._texts.append(functions.text_of(function))
        function.erase()
        return self._names[key]

    def note(self, name: str, kind: Kind, reason: str, macs: Sequence[Extent] = ()) -> None:
        """Tell, from the insertion point, that a CPU dispatch runs. `macs` are terms of a sum."""
        row = Dispatch(name, kind, "cpu", reason, None, static_sum(macs))
        self._call(NOTE, row, [_numbers([macs])])

    def call(
        self, row: Dispatch, buffers: Sequence[ir.Value], numbers: Sequence[Sequence[Extent]]
    ) -> ir.Value:
        """Launch `row`. `numbers` has the terms of each of its numbers, static ones too."""
        buffer_list = building.make("util.list.construct", BUFFERS, *buffers)
        callee = LAUNCH if row.definition is None else EVALUATE
        return self._call(callee, row, [buffer_list, _numbers(numbers)]).result

    def table(self) -> list[Dispatch]:
        """Give the calls their ordinals, in the order of the program."""
        ordinals: dict[int, int] = {}
        for op in nested_ops(self._module):
            if op.name == "util.call" and op.attributes["callee"].value in _IMPORTS:
                ordinal = ordinals.setdefault(op.attributes[_ROW].value, len(ordinals))
                with building.before(op):
                    op.operands[0] = building.number(ordinal, "i64")
        return [self._rows[row] for row in ordinals]

    def _call(self, callee: str, row: Dispatch, operands: Sequence[ir.Value]) -> ir.Operation:
        function_type = ir.Type.parse(_IMPORTS[callee])
        self._declare(callee, function_type)
        attributes = {
            "callee": ir.FlatSymbolRefAttr.get(callee),
            _ROW: ir.IntegerAttr.get(ir.IndexType.get(), len(self._rows)),
        }
        self._rows.append(row)
        operands = [building.number(0, "i64"), *operands]  # `table` sets the ordinal.
        return ir.Operation.create("util.call", function_type.results, operands, attributes)

    def _declare(self, name: str, function_type: ir.Type) -> None:
        if name in self._declared:
            return
        self._declared.add(name)
        attributes = {
            "sym_name": ir.StringAttr.get(name),
            "sym_visibility": ir.StringAttr.get("private"),
            "function_type": ir.TypeAttr.get(function_type),
        }
        with building.before(ops_in(self._module.regions[0].blocks[0])[0]):
            ir.Operation.create("util.func", attributes=attributes, regions=1)


def plain_name(function: str) -> str:
    """Makes it fit for a symbol, and for the name of a folder."""
    name = re.sub(r"\W", "_", function.removesuffix("$async"), flags=re.ASCII)[:_MAX_NAME_LENGTH]
    return name if re.match(r"[A-Za-z_]", name) else f"_{name}"


def export(root: ir.Value) -> ir.Value:
    if not is_tensor(root):
        scalar_type = building.tensor_type((), element_type(root))
        root = building.make("flow.tensor.splat", scalar_type, root)
    sizes = building.dynamic_sizes(shape_of(root), sizes_of(root))
    encoding = ir.TypeAttr.get(root.type)
    return building.make("hal.tensor.export", "!hal.buffer", root, *sizes, source_encoding=encoding)


def imported(buffers: ir.Value, place: int, tensor: ir.Type, sizes: Sequence[ir.Value]) -> ir.Value:
    buffer = building.make("util.list.get", "!hal.buffer", buffers, building.number(place))
    return building.make(
        "hal.tensor.import",
        tensor,
        buffer,
        *sizes,
        target_encoding=ir.TypeAttr.get(tensor),
        operandSegmentSizes=ir.DenseI32ArrayAttr.get([1, len(sizes), 0, 0]),
    )


def _argument(memref: Memref, roots: list[ir.Value]) -> Argument:
    return Argument(
        memref.element_type,
        source=None if memref.root is None else roots.index(memref.root),
        is_result=memref.result is not None,
        offset=static_sum(memref.offset),
        sizes=tuple(run.size.static for run in memref.runs),
        strides=tuple(run.stride.static for run in memref.runs),
        loops=memref.loops,
        result=memref.result,
    )


def _numbers(numbers: Sequence[Sequence[Extent]]) -> ir.Value:
    """Lists those numbers that the table cannot hold."""
    values = [
        reduce(lambda a, b: building.make("arith.addi", "index", a, b), map(building.index, terms))
        for terms in numbers
        if any(term.static is None for term in terms)
    ]
    wide = (building.index_cast(value, "i64") for value in values)
    return building.make("util.list.construct", NUMBERS, *wide)
