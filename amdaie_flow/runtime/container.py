"""How our bytes travel inside a .vmfb.

IREE writes a .vmfb as a zip archive, and never reads what follows its own entries. We add one, and
end the file with a checksum as the archive's comment. So a file is checked before IREE sees it.
"""

import hashlib
import io
import zipfile

from amdaie_passes.errors import Error

_PAYLOAD = "amdaie/payload.bin"
_CHECKSUM_BYTES = 64


def embed(host_module: bytes, payload: bytes) -> bytes:
    """A .vmfb that holds `payload` beside what iree-compile wrote."""
    file = io.BytesIO(host_module)
    with zipfile.ZipFile(file, "a") as archive:
        entry = zipfile.ZipInfo(_PAYLOAD)
        entry.create_system = 0  # The default depends on the machine.
        archive.writestr(entry, payload)
        archive.comment = bytes(_CHECKSUM_BYTES)
    with file.getbuffer() as content:
        content[-_CHECKSUM_BYTES:] = _checksum(content)
    return file.getvalue()


def embedded(vmfb: bytes) -> bytes:
    """The payload of a .vmfb that `embed` made."""
    try:
        with zipfile.ZipFile(io.BytesIO(vmfb)) as archive:
            payload = archive.read(_PAYLOAD) if _PAYLOAD in archive.namelist() else None
    except Exception as error:  # zipfile answers damage with many kinds of exception.
        raise Error("not a .vmfb file, or a truncated or corrupted one") from error
    if payload is None:
        raise Error("not a module made by amdaie-compile: it holds no NPU program")
    if vmfb[-_CHECKSUM_BYTES:] != _checksum(memoryview(vmfb)):
        raise Error("the file is truncated or corrupted: it does not match its checksum")
    return payload


def _checksum(content: memoryview) -> bytes:
    return hashlib.sha256(content[:-_CHECKSUM_BYTES]).hexdigest().encode()
