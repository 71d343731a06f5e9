"""Our bytes travel inside a .vmfb.

IREE writes a .vmfb as a zip archive, and never reads what follows its own entries. We add ours,
and end the file with a checksum as the archive's comment. So a file is checked before IREE sees it.
"""

import hashlib
import io
import struct
import zipfile
from collections.abc import Mapping

from amdaie_flow.runtime.blob import Blob
from amdaie_flow.runtime.chain import Bytes
from amdaie_passes.errors import Error

LINKAGE = "amdaie/linkage.json"
CONSTANTS = "amdaie/constants.irpa"
_PAYLOAD = "amdaie/payload.bin"
_CHECKSUM_BYTES = 64
_LOCAL_HEADER = struct.Struct("<26xHH")
"""It ends with the lengths of the name and the extra field, which come before an entry's data."""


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
    """Makes a .vmfb that holds `payload` beside the host module."""
    content = with_entries(host_module, {_PAYLOAD: payload}, bytes(_CHECKSUM_BYTES))
    checked = memoryview(content)[:-_CHECKSUM_BYTES]
    return b"".join([checked, hashlib.sha256(checked).hexdigest().encode()])


class Container:
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        try:
            with zipfile.ZipFile(blob.as_file()) as archive:
                self._entries = {each.filename: each for each in archive.infolist()}
        except Exception as error:  # zipfile answers damage with many kinds of exception.
            raise Error("not a .vmfb file, or a truncated or corrupted one") from error

    def payload(self) -> bytes:
        """Checks the whole file first."""
        if _PAYLOAD not in self._entries:
            raise Error("not a module made by amdaie-compile: it holds no NPU program")
        checked = self.blob.size - _CHECKSUM_BYTES
        if self.blob.view(checked, _CHECKSUM_BYTES).tobytes() != self.blob.digest(checked):
            raise Error("the file is truncated or corrupted: it does not match its checksum")
        return self.read(_PAYLOAD).tobytes()

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def read(self, name: str, start: int = 0, size: int | None = None) -> Bytes:
        entry = self._entries[name]
        lengths = _LOCAL_HEADER.unpack(self.blob.view(entry.header_offset, _LOCAL_HEADER.size).data)
        data = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
        return self.blob.view(data + start, entry.file_size if size is None else size)

    @property
    def host_module_size(self) -> int:
        """IREE needs this many of the first bytes."""
        constants = self._entries.get(CONSTANTS)
        return self.blob.size if constants is None else constants.header_offset
