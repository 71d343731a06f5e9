"""How our bytes travel inside a .vmfb.

IREE writes a .vmfb as a zip archive, and never reads what follows its own entries. We add ours,
and end the file with a checksum as the archive's comment. So a file is checked before IREE sees it.
"""

import hashlib
import io
import zipfile
from collections.abc import Mapping

from amdaie_passes.errors import Error

LINKAGE = "amdaie/linkage.json"
_PAYLOAD = "amdaie/payload.bin"
_CHECKSUM_BYTES = 64


def with_entries(vmfb: bytes, entries: Mapping[str, bytes], comment: bytes = b"") -> bytes:
    file = io.BytesIO(vmfb)
    with zipfile.ZipFile(file, "a") as archive:
        for name, content in entries.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 0  # The default depends on the machine.
            archive.writestr(entry, content)
        archive.comment = comment
    return file.getvalue()


def embed(host_module: bytes, payload: bytes) -> bytes:
    """A .vmfb that holds `payload` beside the host module."""
    content = memoryview(with_entries(host_module, {_PAYLOAD: payload}, bytes(_CHECKSUM_BYTES)))
    return b"".join([content[:-_CHECKSUM_BYTES], _checksum(content)])


def entry(vmfb: bytes, name: str) -> bytes | None:
    try:
        with zipfile.ZipFile(io.BytesIO(vmfb)) as archive:
            return archive.read(name) if name in archive.namelist() else None
    except Exception as error:  # zipfile answers damage with many kinds of exception.
        raise Error("not a .vmfb file, or a truncated or corrupted one") from error


def embedded(vmfb: bytes) -> bytes:
    """The payload of a .vmfb that `embed` made."""
    if (payload := entry(vmfb, _PAYLOAD)) is None:
        raise Error("not a module made by amdaie-compile: it holds no NPU program")
    if vmfb[-_CHECKSUM_BYTES:] != _checksum(memoryview(vmfb)):
        raise Error("the file is truncated or corrupted: it does not match its checksum")
    return payload


def _checksum(content: memoryview) -> bytes:
    return hashlib.sha256(content[:-_CHECKSUM_BYTES]).hexdigest().encode()
