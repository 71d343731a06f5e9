"""The bytes that we embed in a .vmfb, as docs/format.md describes them.

Every release reads every earlier version: change the layout only by adding a version.
"""

import base64
import hashlib
import json
import struct
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.runtime.dispatch import Argument, Dispatch
from amdaie_flow.runtime.executable import Configuration, Executable, Kernel
from amdaie_flow.runtime.signature import Signature, SizeRule, ValueType
from amdaie_passes.control.program import TransferProgram
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile, target_named

VERSION = 2
_MAGIC = b"AMDAIEFL"
_HEADER = struct.Struct("<8sI32s")
HEADER_BYTES = _HEADER.size
_MAX_DOCUMENT_BYTES = 1 << 30

_Json = dict[str, Any]


@dataclass(frozen=True)
class Contents:
    executable: Executable
    dispatches: Sequence[Dispatch]
    signatures: Sequence[Signature]
    runtime: str = "amdaie"
    """The host module was made for `amdaie`, or `iree` with the executable plugin."""


def encode(contents: Contents) -> bytes:
    texts: dict[str, int] = {}
    executable = contents.executable
    document = {
        "target": executable.target.name,
        "runtime": contents.runtime,
        "configurations": [_write_configuration(each, texts) for each in executable.configurations],
        "texts": list(texts),
        "kernels": [_write_kernel(kernel) for kernel in executable.kernels],
        "dispatches": [asdict(dispatch) for dispatch in contents.dispatches],
        "functions": [asdict(signature) for signature in contents.signatures],
    }
    body = zlib.compress(json.dumps(document, sort_keys=True, separators=(",", ":")).encode())
    return _HEADER.pack(_MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def _write_configuration(configuration: Configuration, texts: dict[str, int]) -> _Json:
    """Cores mostly share their programs, so they refer to a table of `texts`."""

    def intern(text: str) -> int:
        return texts.setdefault(text, len(texts))

    elfs = configuration.elfs
    cores = [
        {
            "tile": tile,
            "ir": intern(core.ir),
            "symbols": dict(core.symbols),
            "stack_bytes": core.stack_bytes,
            "buffer_bytes": dict(core.buffer_bytes),
            "needed_stack_bytes": core.needed_stack_bytes,
            "elf": intern(_as_text(elfs[tile])) if tile in elfs else None,
        }
        for tile, core in sorted(configuration.cores.items())
    ]
    return {"pdi": _as_text(configuration.pdi), "cores": cores}


def _write_kernel(kernel: Kernel) -> _Json:
    return {
        "name": kernel.name,
        "configuration": kernel.configuration,
        "connections": kernel.connections,
        "program": kernel.program.to_json(),
        "apart": kernel.apart,
    }


def _as_text(content: bytes) -> str:
    return base64.b64encode(content).decode()


def decode(payload: bytes) -> Contents:
    magic, version, checksum = _HEADER.unpack_from(payload.ljust(_HEADER.size, b"\0"))
    if magic != _MAGIC:
        raise Error("the file is corrupted: its NPU program has no header")
    if version > VERSION:
        raise Error(
            f"the file has format version {version}, and this release reads up to {VERSION}; "
            "upgrade amdaie-flow, or compile the model again"
        )
    body = payload[_HEADER.size :]
    if version < 1 or hashlib.sha256(body).digest() != checksum:
        raise Error("the file is corrupted: its NPU program does not match its checksum")
    try:
        return _read_contents(json.loads(_decompress(body)))
    except (
        zlib.error,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise Error(f"the file's NPU program is malformed: {error!r}") from error


def _decompress(body: bytes) -> bytes:
    decompressor = zlib.decompressobj()
    document = decompressor.decompress(body, _MAX_DOCUMENT_BYTES)
    if decompressor.unconsumed_tail:
        raise Error(f"the file's NPU program is larger than {_MAX_DOCUMENT_BYTES >> 30} GiB")
    return document


def _read_contents(document: _Json) -> Contents:
    texts = document["texts"]
    configurations = tuple(_read_configuration(each, texts) for each in document["configurations"])
    kernels = tuple(_read_kernel(kernel) for kernel in document["kernels"])
    dispatches = tuple(read_dispatch(dispatch) for dispatch in document["dispatches"])
    if any(kernel.configuration not in range(len(configurations)) for kernel in kernels):
        raise ValueError("a kernel has no configuration")
    names = {kernel.name for kernel in kernels}
    if any(each.placement == "npu" and each.kernel not in names for each in dispatches):
        raise ValueError("a dispatch has no kernel")
    return Contents(
        Executable(target_named(document["target"]), configurations, kernels),
        dispatches,
        tuple(read_signature(function) for function in document["functions"]),
        document.get("runtime", Contents.runtime),
    )


def _read_configuration(configuration: _Json, texts: Sequence[str]) -> Configuration:
    cores, elfs = {}, {}
    for core in configuration["cores"]:
        tile = Tile(*core["tile"])
        fields = texts[core["ir"]], core["symbols"], core["stack_bytes"]
        if "buffer_bytes" in core:
            cores[tile] = CoreProgram(*fields, core["buffer_bytes"], core["needed_stack_bytes"])
        else:
            cores[tile] = CoreProgram.from_ir(*fields)
        if core["elf"] is not None:
            elfs[tile] = base64.b64decode(texts[core["elf"]])
    return Configuration(base64.b64decode(configuration["pdi"]), cores, elfs)


def _read_kernel(kernel: _Json) -> Kernel:
    fields: _Json = kernel | {"program": TransferProgram.from_json(kernel["program"])}
    return Kernel(**fields)


def read_dispatch(dispatch: _Json) -> Dispatch:
    arguments = tuple(Argument(**_frozen(argument)) for argument in dispatch["arguments"])
    return Dispatch(**_frozen(dispatch) | {"arguments": arguments})


def read_signature(function: _Json) -> Signature:
    types = {
        side: tuple(ValueType(**_frozen(value)) for value in function[side])
        for side in ("inputs", "outputs")
    }
    rules = tuple(SizeRule(**rule) for rule in function.get("size_rules", ()))
    return Signature(**_frozen(function) | types | {"size_rules": rules})


def _frozen(value: Any) -> Any:
    """JSON has lists where the tables have tuples."""
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
