"""The xclbin container, in which XRT takes a PDI. The structures are those of XRT's `xclbin.h`."""

import hashlib
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple
from uuid import UUID
from xml.etree import ElementTree

from amdaie_passes.errors import Error
from amdaie_passes.target import Target

KERNEL_NAME = "MLIR_AIE"
_INSTANCE_NAME = "MLIRAIE"
_KERNEL_ID = 0x901

_MAGIC = b"xclbin2\0"
_UNSIGNED = b"\xff" * 0x120
_XRT_VERSION = (2, 26)

# Magic, signature, unique id, length, XRT version, UUID, number of sections.
_HEADER = struct.Struct("<8s288s8sQ18x2B84x16s16xI4x")
# Kind, name, offset, size.
_SECTION = struct.Struct("<I16s4xQQ")
# Name, operations per cycle, two fingerprints, width, start columns, PDIs, commit id.
_PARTITION = struct.Struct("<4xII4xQQH6x2I72x2II52x")
# UUID, image, CDO groups. Here as above, an array is a count and an offset in the section.
_PDI = struct.Struct("<16s2I2I64x")
# Name, type, PDI id, kernel ids, groups that come before.
_CDO_GROUP = struct.Struct("<IB3xQ2I2I64x")


class Section(IntEnum):
    EMBEDDED_METADATA = 2
    MEM_TOPOLOGY = 6
    CONNECTIVITY = 7
    IP_LAYOUT = 8
    GROUP_TOPOLOGY = 26
    GROUP_CONNECTIVITY = 27
    AIE_PARTITION = 32


class _Memory(IntEnum):
    HOST = 0
    SRAM = 1


class _Argument(NamedTuple):
    name: str
    type: str
    size: int
    memory: _Memory | None = None


@dataclass(frozen=True)
class Xclbin:
    uuid: UUID
    columns: int
    pdi: bytes
    sections: Mapping[int, bytes]
    """By kind."""


def encode(pdi: bytes, target: Target) -> bytes:
    """The ids come from the contents: XRT tells designs apart by them, and builds repeat."""
    digest = hashlib.sha256(target.name.encode() + pdi).digest()
    uuid, pdi_uuid = (UUID(bytes=half, version=4).bytes for half in (digest[:16], digest[16:]))
    arguments = [
        _Argument("opcode", "uint64_t", 8),
        _Argument("instr", "char *", 8, _Memory.SRAM),
        _Argument("ninstr", "uint32_t", 4),
        *(_Argument(f"bo{i}", "void*", 8, _Memory.HOST) for i in range(target.max_buffers)),
    ]
    connections = [
        struct.pack("<3I", index, 0, argument.memory)
        for index, argument in enumerate(arguments)
        if argument.memory is not None
    ]
    sections = [
        (Section.MEM_TOPOLOGY, b"mem_topology", _memories()),
        (Section.AIE_PARTITION, b"aie_partition", _partition(pdi, pdi_uuid, target)),
        (Section.EMBEDDED_METADATA, b"", _kernel_xml(arguments)),
        (Section.IP_LAYOUT, b"", _ip_layout()),
        (Section.CONNECTIVITY, b"", _counted("<I", connections)),
        # xclbinutil lists each connection once for its memory and once for that memory's group.
        (Section.GROUP_CONNECTIVITY, b"", _counted("<I", connections * 2)),
        (Section.GROUP_TOPOLOGY, b"", _memories()),
    ]
    file = bytearray(_HEADER.size + len(sections) * _SECTION.size)
    for index, (kind, name, body) in enumerate(sections):
        entry = _HEADER.size + index * _SECTION.size
        _SECTION.pack_into(file, entry, kind, name, _append(file, body), len(body))
    header = (_MAGIC, _UNSIGNED, digest[:8], len(file), *_XRT_VERSION, uuid, len(sections))
    _HEADER.pack_into(file, 0, *header)
    return bytes(file)


def _append(heap: bytearray, item: bytes) -> int:
    """Add an item on the next 8-byte boundary, and return its offset."""
    heap += bytes(-len(heap) % 8)
    heap += item
    return len(heap) - len(item)


def _counted(count_format: str, items: Sequence[bytes]) -> bytes:
    return struct.pack(count_format, len(items)) + b"".join(items)


def _memories() -> bytes:
    dram, used, base = 2, 1, 0x400_0000
    kilobytes = {_Memory.HOST: 0x10000, _Memory.SRAM: 0xC000}
    memories = [
        struct.pack("<2B6xQQ16s", dram, used, kilobytes[memory], base, memory.name.encode())
        for memory in _Memory
    ]
    return _counted("<I4x", memories)


def _ip_layout() -> bytes:
    ps_kernel, dpu, no_address = 7, 1, -1
    name = f"{KERNEL_NAME}:{_INSTANCE_NAME}".encode()
    return _counted("<I4x", [struct.pack("<I2Hq64s", ps_kernel, dpu, _KERNEL_ID, no_address, name)])


def _partition(pdi: bytes, pdi_uuid: bytes, target: Target) -> bytes:
    """The numbers that are not derived here are those of mlir-aie's driver, `aiecc`."""
    primary, pdi_id, pre_group = 1, 1, 0xC1
    operations_per_cycle, fingerprints, start_column = 2048, (23423, 12345), 0

    heap = bytearray(_PARTITION.size)
    name = _append(heap, b"\0")
    commit_id = _append(heap, b"\0")
    start_columns = _append(heap, struct.pack("<H", start_column))
    image = _append(heap, pdi)
    group_name = _append(heap, b"DPU\0")
    kernel_ids = _append(heap, struct.pack("<Q", _KERNEL_ID))
    pre_groups = _append(heap, struct.pack("<Q", pre_group))
    group = _CDO_GROUP.pack(group_name, primary, pdi_id, 1, kernel_ids, 1, pre_groups)
    pdis = _append(heap, _PDI.pack(pdi_uuid, len(pdi), image, 1, _append(heap, group)))
    placement = (target.columns, 1, start_columns)
    fields = (name, operations_per_cycle, *fingerprints, *placement, 1, pdis, commit_id)
    _PARTITION.pack_into(heap, 0, *fields)
    return bytes(heap)


def _kernel_xml(arguments: Sequence[_Argument]) -> bytes:
    parent = project = ElementTree.Element("project")
    for tag in ("platform", "device", "core"):
        parent = ElementTree.SubElement(parent, tag)
    kernel = ElementTree.SubElement(parent, "kernel", name=KERNEL_NAME, language="c", type="dpu")
    ElementTree.SubElement(
        kernel, "extended-data", subtype="1", functional="0", dpu_kernel_id=hex(_KERNEL_ID)
    )
    offset = 0
    for index, argument in enumerate(arguments):
        ElementTree.SubElement(
            kernel,
            "arg",
            name=argument.name,
            addressQualifier="0" if argument.memory is None else "1",
            id=str(index),
            size=hex(argument.size),
            offset=f"0x{offset:02X}",
            hostOffset="0x0",
            hostSize=hex(argument.size),
            type=argument.type,
        )
        offset += argument.size
    ElementTree.SubElement(kernel, "instance", name=_INSTANCE_NAME)
    ElementTree.indent(project)
    text = ElementTree.tostring(project, encoding="unicode").replace(" />", "/>")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def decode(data: bytes) -> Xclbin:
    """Read an xclbin that holds one PDI."""
    if not data.startswith(_MAGIC):
        raise Error("this is not an xclbin")
    _, _, _, length, _, _, uuid, count = _read(_HEADER, data, 0)
    if length != len(data):
        raise Error(f"the xclbin has {len(data)} bytes, but its header says {length}")
    sections = {}
    for index in range(count):
        kind, _, offset, size = _read(_SECTION, data, _HEADER.size + index * _SECTION.size)
        sections[kind] = _slice(data, offset, size)
    partition = sections.get(Section.AIE_PARTITION)
    if partition is None:
        raise Error("the xclbin has no AIE partition")
    *_, columns, _, _, pdi_count, pdis, _ = _read(_PARTITION, partition, 0)
    if pdi_count != 1:
        raise Error(f"the xclbin holds {pdi_count} PDIs, not one")
    _, size, offset, _, _ = _read(_PDI, partition, pdis)
    return Xclbin(UUID(bytes=uuid), columns, _slice(partition, offset, size), sections)


def _read(layout: struct.Struct, data: bytes, offset: int) -> tuple[Any, ...]:
    return layout.unpack(_slice(data, offset, layout.size))


def _slice(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise Error("the xclbin is truncated or corrupted: an offset points past its end")
    return data[offset : offset + size]
