"""The IR of a stage as a file: the kernels under their target, and the host module after them.

The host module rides in an empty nested module, as bytecode, which is how its weights stay compact.
"""

import base64
import json
import zlib
from dataclasses import asdict

from xdsl.dialects.builtin import (
    DictionaryAttr,
    FileLineColLoc,
    IntAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
)

from amdaie_flow.frontend.messages import HostModule, Kernels
from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_flow.runtime import stored
from amdaie_passes import text
from amdaie_passes.diagnostics import NO_LINE, OpError
from amdaie_passes.dialects.aie import DeviceOp
from amdaie_passes.dialects.hal import (
    ExecutableTargetAttr,
    executable_target,
    target_config,
    target_of,
)
from amdaie_passes.errors import Error
from amdaie_passes.target import Target, target_named

_HOST = "amdaie.host"


def dispatch_stage(source: Source, kernels: Kernels, options: Options) -> ModuleOp:
    module = text.parse(kernels.text, f"{source.name} at stage dispatch")
    module.location = FileLineColLoc(StringAttr(source.name), *map(IntAttr, NO_LINE))
    for function, origin in zip(module.ops, kernels.origins.values(), strict=True):
        location = FileLineColLoc(StringAttr(source.name), *map(IntAttr, origin or NO_LINE))
        for op in function.walk():
            op.location = location
    target = options.required_target()
    module.attributes[ExecutableTargetAttr.name] = executable_target(
        target.name, **_config(target, options)
    )
    return module


def write_stage(module: ModuleOp, host: HostModule | None) -> str:
    if host is not None:
        tables = {
            "iree_flags": host.iree_flags,
            "dispatches": [asdict(dispatch) for dispatch in host.dispatches],
            "functions": [asdict(signature) for signature in host.signatures],
        }
        parts = {"bytecode": host.content, "tables": json.dumps(tables).encode()}
        packed = {
            name: StringAttr(base64.b64encode(zlib.compress(part, level=1)).decode())
            for name, part in parts.items()
        }
        module.body.block.add_op(ModuleOp([], {_HOST: DictionaryAttr(packed)}))
    return text.to_text(module)


def read_stage(source: Source, options: Options) -> tuple[ModuleOp, HostModule | None]:
    """What the file says of its target and options stands; `options` supply the rest."""
    module = text.parse(source.content.decode(), source.name)
    host = None
    for op in list(module.ops):
        if _HOST in op.attributes and isinstance(op, ModuleOp):
            host = _unpack(op)
            module.body.block.erase_op(op)
    _complete_target(source, module, options)
    return module, host


def _unpack(carrier: ModuleOp) -> HostModule:
    packed = carrier.attributes[_HOST]

    def part(name: str) -> bytes:
        if not isinstance(packed, DictionaryAttr):
            raise KeyError(name)
        if not isinstance(entry := packed.data[name], StringAttr):
            raise KeyError(name)
        return zlib.decompress(base64.b64decode(entry.data))

    try:
        tables = json.loads(part("tables"))
        return HostModule(
            part("bytecode"),
            tuple(tables["iree_flags"]),
            tuple(map(stored.read_dispatch, tables["dispatches"])),
            tuple(map(stored.read_signature, tables["functions"])),
        )
    except (KeyError, TypeError, ValueError, zlib.error):
        raise OpError(carrier, "the host module is damaged; write the stage again") from None


def _config(target: Target, options: Options) -> dict[str, int | str]:
    rows, columns = options.cores_of(target)
    config: dict[str, int | str] = {"num_rows": rows, "num_cols": columns}
    config |= {"precision": options.precision, "connections": options.connections}
    return config if options.plan is None else config | {"plan": options.plan}


def _complete_target(source: Source, module: ModuleOp, options: Options) -> None:
    target = _target_in(module)
    if options.target is not None and target not in (None, target_named(options.target)):
        assert target is not None
        raise Error(f"{source.name}: error: this IR is for {target.name}, not {options.target}")
    if target is None and options.target is None:
        raise OpError(module, "the IR names no target_device; name a target with --target")
    target = target or options.required_target()
    asked, defaults = _config(target, options), _config(target, Options())
    written: dict[str, int | str] = {
        key: value.data if isinstance(value, StringAttr) else value.value.data
        for key, value in target_config(module).items()
        if isinstance(value, StringAttr | IntegerAttr)
    }
    for key, value in asked.items():
        if value not in (defaults.get(key), written.get(key, value)):
            raise Error(f"{source.name}: error: this IR has {key} = {written[key]}, not {value}")
    module.attributes[ExecutableTargetAttr.name] = executable_target(target.name, **asked | written)


def _target_in(module: ModuleOp) -> Target | None:
    for op in module.walk():
        if isinstance(op, DeviceOp):
            return op.target
        if ExecutableTargetAttr.name in op.attributes and "target_device" in target_config(op):
            return target_of(op)
    return None
