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
from amdaie_flow.frontend.partition.calls import LAUNCH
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

    def is_resident_access(self, op: ir.Operation) -> bool:
        return op.name in (LOAD, STORE) and global_of(op) in self._states

    def state(self, name: str) -> int:
        return self._states[name]

    def constant(self, value: ir.Value) -> tuple[int | None, bool]:
        """Gives the constant's number, if it is one, and whether the runtime reads it itself."""
        if (call := producer(value)) is not None and is_join(call):
            names = [self._immutable(origin(part)) for part in call.operands]
            parts = tuple(name for name in names if name and _is_readable(self._globals[name]))
            if len(parts) < len(names):
                return None, False
            self._joins += [value] * (value not in self._joins)
            return self._constants.setdefault(
                _Join(parts, rows_of(call)), len(self._constants)
            ), True
        if (name := self._immutable(value)) is None:
            return None, False
        return self._constants.setdefault(name, len(self._constants)), name in self._stored

    def extract(self) -> tuple[tuple[Value, ...], tuple[Value, ...], bytes | None]:
        """Once the chains are formed, gives the constants, the states and an archive of both."""
        parts = [part for key in self._constants if isinstance(key, _Join) for part in key.parts]
        stored = [key for key in self._constants if isinstance(key, str) and key in self._stored]
        values = {name: self._value(name) for name in (*stored, *parts, *self._states)}
        inline = [name for name in values if _has_elements(self._globals[name])]
        archive = self._export(inline, values) if inline else None

        def described(key: str | _Join) -> Value:
            if isinstance(key, str):
                return values[key] if key in stored else Value(self._value(key).size)
            own = tuple(values[part] for part in key.parts)
            return Value(sum(part.size for part in own), parts=own, rows=key.rows)

        tables = (
            tuple(map(described, self._constants)),
            tuple(map(values.__getitem__, self._states)),
        )
        self._erase_unused(list(values))
        return *tables, archive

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
        return Value(size, parameter=parameter_of(variable, _INITIAL))

    def _export(self, names: list[str], values: dict[str, Value]) -> bytes:
        """The bindings cannot read every attribute's bytes, but IREE can write them to a file."""
        from iree.runtime import ParameterIndex  # It is slow to load, and only weights need it.

        scratch = ir.Module.create()
        for name in names:
            self._globals[name].clone(ir.InsertionPoint(scratch.body))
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
            for name, entry in index.items():
                size = values[name].size
                if entry.is_splat:
                    values[name] = Value(size, splat=bytes(entry.splat_pattern).hex())
                else:
                    assert entry.length == size
                    values[name] = Value(size, offset=entry.file_storage[1])
            assert len(index) == len(names)
            return path.read_bytes()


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
