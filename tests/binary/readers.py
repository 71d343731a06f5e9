"""Each reader of bytes with something valid to read."""

import hashlib
import json
import zlib

from amdaie_flow.binary import cdo, elf, pdi, txn, xclbin
from amdaie_flow.runtime import container, stored
from amdaie_flow.runtime.blob import Blob
from amdaie_passes.target import Tile, target_named
from tests.binary import samples
from tests.binary.samples import CODE, DATA, INSTRUCTIONS, WRITES, elf_file
from tests.runtime.models import MODEL

_NPU1 = target_named("npu1")
_PAYLOAD = container.Container(
    Blob(MODEL.with_name(f"version_{stored.VERSION}.vmfb").read_bytes())
).payload()


def _document():
    """Without the cores' IR, which would take most of the damage."""
    document = json.loads(zlib.decompress(_PAYLOAD[44:]))
    return json.dumps(document | {"texts": [""] * len(document["texts"])}).encode()


def _read_document(text):
    """Under a checksum that fits, so that the damage reaches the reader."""
    body = zlib.compress(text, 1)
    return stored.decode(_PAYLOAD[:12] + hashlib.sha256(body).digest() + body)


READERS = {
    "txn": (txn.decode, txn.encode(INSTRUCTIONS, _NPU1)),
    "aie-rt's txn": (txn.decode_any, samples.AIE_RT_STREAM),
    "compact txn": (txn.decode_any, samples.COMPACT_STREAM),
    "packed pdi": (pdi.decode, samples.PACKED_PDI),
    "cdo": (cdo.decode, cdo.encode(WRITES[:3])),
    "pdi": (pdi.decode, pdi.encode(WRITES[:3])),
    "xclbin": (xclbin.decode, xclbin.encode([pdi.encode([])] * 2, _NPU1)),
    "elf": (
        lambda file: elf.program_writes(_NPU1, Tile(0, 2), file),
        elf_file((CODE, 0, bytes(8), 8), (DATA, 0x70400, bytes(4), 8)),
    ),
    "module": (_read_document, _document()),
}
