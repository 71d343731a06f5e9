"""XRT takes PDIs in an xclbin container. The structures are those of XRT's `xclbin.h`."""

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
_FIRST_KERNEL_ID = 0x901
MOST_PDIS = 32
"""The driver takes no more kernels for one context, and each PDI has its own."""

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
    pdis: Sequence[bytes]
    sections: Mapping[int, bytes]
    """The key is the section's kind."""

    @property
    def pdi(self) -> bytes:
        if len(self.pdis) != 1:
            raise Error(f"the xclbin holds {len(self.pdis)} PDIs, not one")
        return self.pdis[0]


def kernel_name(index: int) -> str:
    """A run of this kernel makes the firmware load the PDI of that index, unless it is loaded."""
    return f"{KERNEL_NAME}_{index}" if index else KERNEL_NAME


def _instance_name(index: int) -> str:
    return f"{_INSTANCE_NAME}{index or ''}"


def _digest(pdis: Sequence[bytes], target: Target) -> bytes:
    return hashlib.sha256(target.name.encode() + b"".join(pdis)).digest()


def encode(pdi: bytes | Sequence[bytes], target: Target) -> bytes:
    """The ids come from the contents: XRT tells designs apart by them, and builds repeat."""
    pdis = [pdi] if isinstance(pdi, bytes) else pdi
    if not 1 <= len(pdis) <= MOST_PDIS:
        raise Error(f"an xclbin holds 1 to {MOST_PDIS} PDIs, not {len(pdis)}")
    digest = _digest(pdis, target)
    uuid = UUID(bytes=digest[:16], version=4).bytes
    arguments = [
        _Argument("opcode", "uint64_t", 8),
        _Argument("instr", "char *", 8, _Memory.SRAM),
        _Argument("ninstr", "uint32_t", 4),
        *(_Argument(f"bo{i}", "void*", 8, _Memory.HOST) for i in range(target.max_buffers)),
    ]
    connections = [
        struct.pack("<3I", index, kernel, argument.memory)
        for kernel in range(len(pdis))
        for index, argument in enumerate(arguments)
        if argument.memory is not None
    ]
    sections = [
        (Section.MEM_TOPOLOGY, b"mem_topology", _memories()),
        (Section.AIE_PARTITION, b"aie_partition", _partition(pdis, target)),
        (Section.EMBEDDED_METADATA, b"", _kernel_xml(arguments, len(pdis))),
        (Section.IP_LAYOUT, b"", _ip_layout(len(pdis))),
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
    """Adds an item on the next 8-byte boundary, and returns its offset."""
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


def _ip_layout(kernels: int) -> bytes:
    ps_kernel, dpu, no_address = 7, 1, -1
    names = (f"{kernel_name(index)}:{_instance_name(index)}" for index in range(kernels))
    entries = [
        struct.pack("<I2Hq64s", ps_kernel, dpu, kernel_id, no_address, name.encode())
        for kernel_id, name in enumerate(names, _FIRST_KERNEL_ID)
    ]
    return _counted("<I4x", entries)


def _partition(pdis: Sequence[bytes], target: Target) -> bytes:
    """The numbers that are not derived here are those of mlir-aie's driver, `aiecc`."""
    primary, pdi_id, pre_group = 1, 1, 0xC1
    operations_per_cycle, fingerprints, start_column = 2048, (23423, 12345), 0

    heap = bytearray(_PARTITION.size)
    name = _append(heap, b"\0")
    commit_id = _append(heap, b"\0")
    start_columns = _append(heap, struct.pack("<H", start_column))
    entries = []
    for kernel_id, pdi in enumerate(pdis, _FIRST_KERNEL_ID):
        image = _append(heap, pdi)
        group_name = _append(heap, b"DPU\0")
        kernel_ids = _append(heap, struct.pack("<Q", kernel_id))
        pre_groups = _append(heap, struct.pack("<Q", pre_group))
        group = _CDO_GROUP.pack(group_name, primary, pdi_id, 1, kernel_ids, 1, pre_groups)
        uuid = UUID(bytes=_digest([pdi], target)[16:], version=4).bytes
        entries.append(_PDI.pack(uuid, len(pdi), image, 1, _append(heap, group)))
    table = len(entries), _append(heap, b"".join(entries))
    placement = (target.columns, 1, start_columns)
    fields = (name, operations_per_cycle, *fingerprints, *placement, *table, commit_id)
    _PARTITION.pack_into(heap, 0, *fields)
    return bytes(heap)


def _kernel_xml(arguments: Sequence[_Argument], kernels: int) -> bytes:
    parent = project = ElementTree.Element("project")
    for tag in ("platform", "device", "core"):
        parent = ElementTree.SubElement(parent, tag)
    parent.extend(_kernel_element(arguments, index) for index in range(kernels))
    ElementTree.indent(project)
    text = ElementTree.tostring(project, encoding="unicode").replace(" />", "/>")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()


def _kernel_element(arguments: Sequence[_Argument], number: int) -> ElementTree.Element:
    kernel = ElementTree.Element("kernel", name=kernel_name(number), language="c", type="dpu")
    kernel_id = hex(_FIRST_KERNEL_ID + number)
    ElementTree.SubElement(
        kernel, "extended-data", subtype="1", functional="0", dpu_kernel_id=kernel_id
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
    ElementTree.SubElement(kernel, "instance", name=_instance_name(number))
    return kernel


def decode(data: bytes) -> Xclbin:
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
    *_, columns, _, _, pdi_count, table, _ = _read(_PARTITION, partition, 0)
    entries = _PDI.iter_unpack(_slice(partition, table, pdi_count * _PDI.size))
    pdis = tuple(_slice(partition, offset, size) for _, size, offset, _, _ in entries)
    return Xclbin(UUID(bytes=uuid), columns, pdis, sections)


def _read(layout: struct.Struct, data: bytes, offset: int) -> tuple[Any, ...]:
    return layout.unpack(_slice(data, offset, layout.size))


def _slice(data: bytes, offset: int, size: int) -> bytes:
    if offset + size > len(data):
        raise Error("the xclbin is truncated or corrupted: an offset points past its end")
    return data[offset : offset + size]
