"""Moves the weights and the state that belong on the device out of the host module.

A constant that only kernels read is stored beside the module, or stays in its archive. A mutable
global becomes resident state if kernels read or write it, unless the CPU updates it.
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from iree.compiler import ir, passmanager

from amdaie_flow.frontend.host.joining import is_join, rows_of
from amdaie_flow.frontend.host.launches import (
    erase_unused_views,
    has_uses,
    is_call_of,
    origin,
    result_of,
)
from amdaie_flow.frontend.parameters import parameter_of, tensor_bytes
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import LAUNCH, export
from amdaie_flow.frontend.reading.structured import nested_ops, ops_in, producer
from amdaie_flow.runtime.linkage import Value
from amdaie_flow.runtime.signature import DTYPES
from amdaie_passes.errors import Error

LOAD, STORE = "util.global.load", "util.global.store"
_INITIAL = "initial_value"


def global_of(access: ir.Operation) -> str:
    return str(access.attributes["global"].value)


class _Join(NamedTuple):
    parts: tuple[str, ...]
    rows: int


class Globals:
    def __init__(self, module: ir.Operation) -> None:
        top_level = ops_in(module.regions[0].blocks[0])
        self._module = module
        self._globals = {
            op.attributes["sym_name"].value: op
            for op in top_level
            if op.name == "util.global" and tensor_bytes(op.attributes["type"].value)
        }
        self._accesses: defaultdict[str, list[tuple[ir.Operation, ir.Operation]]] = defaultdict(
            list
        )
        self._launched: set[ir.Value] = set()
        for holder in (op for op in top_level if op.name in ("util.func", "util.initializer")):
            for op in nested_ops(holder):
                if "global" in op.attributes:
                    self._accesses[global_of(op)].append((holder, op))
                elif is_call_of(op, LAUNCH):
                    self._launched.update(map(origin, op.operands[1].owner.operands))
        self._states = {
            name: at for at, name in enumerate(filter(self._is_resident, self._globals))
        }
        self._stored = set(filter(self._is_stored, self._globals))
        self._constants: dict[str | _Join, int] = {}
        self._joins: list[ir.Value] = []
        self._getters = 0

    def is_resident_access(self, op: ir.Operation) -> bool:
        return op.name in (LOAD, STORE) and global_of(op) in self._states

    def state(self, name: str) -> int:
        return self._states[name]

    def constant(self, value: ir.Value) -> int | None:
        """Gives the constant's number, if it is one."""
        key: str | _Join | None = self._immutable(value)
        if (call := producer(value)) is not None and is_join(call):
            names = [self._immutable(origin(part)) for part in call.operands]
            if all(names):
                key = _Join(tuple(filter(None, names)), rows_of(call))
                self._joins += [value] * (value not in self._joins)
        return None if key is None else self._constants.setdefault(key, len(self._constants))

    def extract(self) -> tuple[tuple[Value, ...], tuple[Value, ...], bytes | None]:
        """Once the chains are formed, gives the constants, the states and an archive of both."""
        names = (name for key in self._constants for name in _names_in(key))
        values = {name: self._value(name) for name in dict.fromkeys((*names, *self._states))}
        ours = [name for name, value in values.items() if value.function is None]
        inline = [name for name in ours if _has_elements(self._globals[name])]
        archive = self._export(inline, values) if inline else None

        def described(key: str | _Join) -> Value:
            if isinstance(key, str):
                return values[key]
            own = tuple(values[part] for part in key.parts)
            return Value(sum(part.size for part in own), parts=own, rows=key.rows)

        self._erase_unused(ours)
        states = tuple(values[name] for name in self._states)
        return tuple(map(described, self._constants)), states, archive

    def _erase_unused(self, names: list[str]) -> None:
        for joined in self._joins:
            erase_unused_views(joined)
            if not has_uses(joined):
                joined.owner.erase()
        for name in names:
            accesses = [] if name in self._states else [op for _, op in self._accesses[name]]
            for load in accesses:
                erase_unused_views(load.result)
            if not any(has_uses(load.result) for load in accesses):
                for op in (*accesses, self._globals[name]):
                    op.erase()

    def _immutable(self, value: ir.Value) -> str | None:
        """Gives the name of the immutable global that the value is loaded from."""
        name = global_of(op) if (op := producer(value)) is not None and op.name == LOAD else None
        return name if name in self._globals and not _is_mutable(self._globals[name]) else None

    def _is_resident(self, name: str) -> bool:
        variable, accesses = self._globals[name], self._accesses[name]
        is_plain = all(
            op.name in (LOAD, STORE) and holder.name == "util.func" for holder, op in accesses
        )
        has_value = _INITIAL not in variable.attributes or _is_readable(variable)
        if not (_is_mutable(variable) and is_plain and has_value):
            return False
        loads = [(holder, op.result) for holder, op in accesses if op.name == LOAD]
        stores = [(holder, origin(op.operands[0])) for holder, op in accesses if op.name == STORE]
        on_cpu = {holder for holder, value in stores if result_of(value) is None}
        is_used = any(result_of(v) for _, v in stores) or any(v in self._launched for _, v in loads)
        return is_used and not any(holder in on_cpu for holder, _ in loads)

    def _is_stored(self, name: str) -> bool:
        """The host module keeps a baked weight that the CPU reads too, so the file has it once."""
        variable, accesses = self._globals[name], [op for _, op in self._accesses[name]]
        if _is_mutable(variable) or not _is_readable(variable):
            return False
        if any(op.name != LOAD for op in accesses):
            return False
        return not _has_elements(variable) or all(_only_launched(op.result) for op in accesses)

    def _value(self, name: str) -> Value:
        variable = self._globals[name]
        size = tensor_bytes(variable.attributes["type"].value) or 0
        if name in self._stored or name in self._states:
            return Value(size, parameter=parameter_of(variable, _INITIAL))
        return Value(size, function=self._add_getter(name))

    def _add_getter(self, name: str) -> str:
        """Passing a constant with each launch would have IREE copy it each time."""
        getter, variable = f"__amdaie_constant_{self._getters}", self._globals[name]
        self._getters += 1
        attributes = {
            "sym_name": ir.StringAttr.get(getter),
            "function_type": ir.TypeAttr.get(ir.Type.parse("() -> !hal.buffer")),
        }
        with ir.InsertionPoint(self._module.regions[0].blocks[0]):
            function = ir.Operation.create("util.func", attributes=attributes, regions=1)
        with ir.InsertionPoint(function.regions[0].blocks.append()):
            symbol = {"global": ir.FlatSymbolRefAttr.get(name)}
            tensor = building.make(LOAD, variable.attributes["type"].value, **symbol)
            ir.Operation.create("util.return", operands=[export(tensor)])
        return getter

    def _export(self, names: list[str], values: dict[str, Value]) -> bytes:
        """The bindings cannot read every attribute's bytes, but IREE can write them to a file."""
        from iree.runtime import ParameterIndex  # It is slow to load, and only weights need it.

        scratch = ir.Module.create()
        for name in names:
            _shorten_splat(self._globals[name].clone(ir.InsertionPoint(scratch.body)).operation)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "constants.irpa"
            options = f'path="={path}" minimum-size=0'
            pipeline = f"builtin.module(iree-io-export-parameters{{{options}}})"
            try:
                passmanager.PassManager.parse(pipeline).run(scratch.operation)
            except ir.MLIRError:
                raise Error(f"cannot write the model's weights to {folder}") from None
            index = ParameterIndex()
            index.load(str(path))
            archive = path.read_bytes()
        assert len(index) == len(names)
        for name, entry in index.items():
            size = values[name].size
            if entry.is_splat:
                values[name] = Value(size, splat=bytes(entry.splat_pattern).hex())
            elif entry.length < size:
                start = entry.file_storage[1]
                values[name] = Value(size, splat=archive[start : start + entry.length].hex())
            else:
                values[name] = Value(size, offset=entry.file_storage[1])
        return archive


def _shorten_splat(variable: ir.Operation) -> None:
    """IREE would write out every element of an empty cache."""
    if isinstance(value := variable.attributes[_INITIAL], ir.DenseElementsAttr) and value.is_splat:
        one = ir.RankedTensorType.get([1], value.type.element_type)
        variable.attributes[_INITIAL] = ir.DenseElementsAttr.get_splat(one, value.get_splat_value())
        variable.attributes["type"] = ir.TypeAttr.get(one)


def _names_in(key: str | _Join) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else key.parts


def _is_mutable(variable: ir.Operation) -> bool:
    return "is_mutable" in variable.attributes


def _has_elements(variable: ir.Operation) -> bool:
    """Booleans, narrow integers and complex numbers lie differently in an attribute."""
    element = str(variable.attributes["type"].value.element_type)
    if element not in DTYPES or element.startswith("complex") or element == "i1":
        return False
    kinds = ir.DenseElementsAttr | ir.DenseResourceElementsAttr
    return _INITIAL in variable.attributes and isinstance(variable.attributes[_INITIAL], kinds)


def _is_readable(variable: ir.Operation) -> bool:
    return _has_elements(variable) or parameter_of(variable, _INITIAL) is not None


def _only_launched(value: ir.Value) -> bool:
    for user in (use.owner.operation for use in value.uses):
        if is_join(user):
            continue
        is_view = len(user.results) == 1 and origin(user.results[0]) == origin(value)
        if not (
            user.name == "util.list.construct" or (is_view and _only_launched(user.results[0]))
        ):
            return False
    return True
