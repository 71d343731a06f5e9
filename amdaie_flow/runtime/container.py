"""How our bytes travel inside a .vmfb.

IREE writes a .vmfb as a zip archive, and never reads the entries that follow its own. We add two:
the payload, and a digest of all that IREE wrote. So a file is checked before IREE sees any of it.
"""

import hashlib
import io
import zipfile

from amdaie_passes.errors import Error

_PAYLOAD = "amdaie/payload.bin"
_HOST_DIGEST = "amdaie/host.sha256"


def embed(host_module: bytes, payload: bytes) -> bytes:
    """A .vmfb that holds `payload` beside what iree-compile wrote."""
    file = io.BytesIO(host_module)
    with zipfile.ZipFile(file, "a") as archive:
        digest = _digest(host_module, archive.start_dir)
        for name, content in ((_HOST_DIGEST, digest), (_PAYLOAD, payload)):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 0  # The default depends on the machine.
            archive.writestr(entry, content)
    return file.getvalue()


def embedded(vmfb: bytes) -> bytes:
    """The payload of a .vmfb that `embed` made."""
    try:
        with zipfile.ZipFile(io.BytesIO(vmfb)) as archive:
            if _PAYLOAD not in archive.namelist():
                raise Error("not a module made by amdaie-compile: it holds no NPU program")
            payload = archive.read(_PAYLOAD)
            host_bytes = archive.getinfo(_HOST_DIGEST).header_offset
            is_intact = archive.read(_HOST_DIGEST) == _digest(vmfb, host_bytes)
    except Error:
        raise
    except Exception as error:  # zipfile answers damage with many kinds of exception.
        raise Error("not a .vmfb file, or a truncated or corrupted one") from error
    if not is_intact:
        raise Error("the file is corrupted: its host module does not match its checksum")
    return payload


def _digest(content: bytes, length: int) -> bytes:
    return hashlib.sha256(memoryview(content)[:length]).hexdigest().encode()
