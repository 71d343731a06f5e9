"""A DMA buffer descriptor (BD) has different words on each kind of tile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from amdaie_passes.errors import Error
from amdaie_passes.target.description import WORD_BYTES, TileKind
from amdaie_passes.target.registers import BD_WORDS, checked

_BURST_BYTES = (64, 128, 256, 512)


class LockUse(NamedTuple):
    lock: int
    """The DMA sees this id: a memory tile's own locks start at 64."""
    value: int
    """To acquire, `-n` waits for at least `n` and takes it; `n >= 0` waits for equality."""


class Packet(NamedTuple):
    id: int
    type: int = 0


class Padding(NamedTuple):
    before: int
    after: int


@dataclass(frozen=True, slots=True)
class BufferDescriptor:
    """These are a BD's true values, not the stored ones. Tuples run from the innermost out.

    Tuples may be short: a missing stride is 1, a missing wrap or padding 0. `decode` gives them
    at their full length.
    """

    length: int
    """It counts words, padding included."""
    address: int = 0
    """It counts bytes as the DMA sees them: a memory tile's own memory starts at 0x80000."""
    strides: tuple[int, ...] = ()
    """They count words."""
    wraps: tuple[int, ...] = ()
    """These are the sizes of all dimensions but the tile's outermost; 0 never wraps."""
    padding: tuple[Padding, ...] = ()
    iterations: int = 1
    iteration_stride: int = 1
    iteration_current: int = 0
    acquire: LockUse | None = None
    release: LockUse | None = None
    next_bd: int | None = None
    packet: Packet | None = None
    out_of_order_id: int = 0
    suppress_tlast: bool = False
    compressed: bool = False
    valid: bool = True
    burst_bytes: int = 64
    """Only a shim reads this and `axi_cache`."""
    axi_cache: int = 2

    def encode(self, kind: TileKind) -> tuple[int, ...]:
        """Return the BD's registers. A value that its field cannot hold raises `Error`."""
        layout = _LAYOUTS[kind]
        words = [0] * BD_WORDS[kind]
        for name, value in self._fields(kind).items():
            field = layout.get(name)
            if field is None:
                if value != (1 if name in _STRIDES else 0):
                    raise Error(f"a {kind.value} tile's BD has no {name}")
                continue
            word, shift, mask, low, bias = field
            if not low <= value <= low + mask:
                checked(f"the {name} of a {kind.value} tile's BD", value, low, low + mask)
            words[word] |= (value - bias & mask) << shift
        return tuple(words)

    def _fields(self, kind: TileKind) -> dict[str, int]:
        if self.address % WORD_BYTES:
            raise Error(f"a BD's address, {self.address}, is not a multiple of {WORD_BYTES}")
        if len(self.strides) > len(_STRIDES) or max(len(self.wraps), len(self.padding)) > 3:
            raise Error(f"a {kind.value} tile's BD has too many dimensions")
        fields = {
            "length": self.length,
            "iteration count": self.iterations,
            "iteration stride": self.iteration_stride,
            "current iteration": self.iteration_current,
            "out-of-order id": self.out_of_order_id,
            "TLAST suppression": self.suppress_tlast,
            "compression": self.compressed,
            "valid bit": self.valid,
        }
        fields.update(zip(_STRIDES, self.strides, strict=False))
        fields.update(zip(_WRAPS, self.wraps, strict=False))
        for names, padding in zip(_PADDING, self.padding, strict=False):
            fields.update(zip(names, padding, strict=True))
        if kind is TileKind.SHIM:
            if self.burst_bytes not in _BURST_BYTES:
                raise Error(f"a shim's burst is {self.burst_bytes}, not one of {_BURST_BYTES}")
            fields["high address"], low = divmod(self.address, 1 << 32)
            fields["word address"] = low // WORD_BYTES
            fields["burst"] = _BURST_BYTES.index(self.burst_bytes)
            fields["AXI cache mode"] = self.axi_cache
        else:
            fields["word address"] = self.address // WORD_BYTES
        if self.acquire is not None:
            fields["acquire bit"] = 1
            fields["acquired lock"], fields["acquired value"] = self.acquire
        if self.release is not None:
            fields["released lock"], fields["released value"] = self.release
        if self.next_bd is not None:
            fields["chain bit"], fields["next BD"] = 1, self.next_bd
        if self.packet is not None:
            fields["packet bit"] = 1
            fields["packet id"], fields["packet type"] = self.packet
        return fields

    @classmethod
    def decode(cls, words: Sequence[int], kind: TileKind) -> "BufferDescriptor":
        fields = {name: field.read(words) for name, field in _LAYOUTS[kind].items()}
        acquire = LockUse(fields["acquired lock"], fields["acquired value"])
        release = LockUse(fields["released lock"], fields["released value"])
        packet = Packet(fields["packet id"], fields["packet type"])
        return cls(
            length=fields["length"],
            address=fields.get("high address", 0) << 32 | fields["word address"] * WORD_BYTES,
            strides=tuple(fields[name] for name in _STRIDES if name in fields),
            wraps=tuple(fields[name] for name in _WRAPS if name in fields),
            padding=tuple(Padding(fields[a], fields[b]) for a, b in _PADDING if a in fields),
            iterations=fields["iteration count"],
            iteration_stride=fields["iteration stride"],
            iteration_current=fields["current iteration"],
            acquire=acquire if fields["acquire bit"] else None,
            release=release if release.value else None,
            next_bd=fields["next BD"] if fields["chain bit"] else None,
            packet=packet if fields["packet bit"] else None,
            out_of_order_id=fields["out-of-order id"],
            suppress_tlast=bool(fields["TLAST suppression"]),
            compressed=bool(fields.get("compression", 0)),
            valid=bool(fields["valid bit"]),
            burst_bytes=_BURST_BYTES[fields.get("burst", 0)],
            axi_cache=fields.get("AXI cache mode", 2),
        )


def with_stride(words: Sequence[int], kind: TileKind, axis: int, stride: int) -> tuple[int, ...]:
    """Change a stride in an encoded BD, by arithmetic alone. The caller knows that it fits."""
    field, changed = _LAYOUTS[kind][_STRIDES[axis]], list(words)
    changed[field.word] += (stride - field.read(words)) * (1 << field.shift)
    return tuple(changed)


class _Field(NamedTuple):
    word: int
    shift: int
    mask: int
    low: int
    """It holds no less than this."""
    bias: int
    """This is taken off a value before it is stored."""

    def read(self, words: Sequence[int]) -> int:
        stored = words[self.word] >> self.shift
        return (stored + self.bias - self.low & self.mask) + self.low


def _plain(word: int, shift: int, bits: int) -> _Field:
    return _Field(word, shift, (1 << bits) - 1, low=0, bias=0)


def _minus_one(word: int, shift: int, bits: int) -> _Field:
    return _Field(word, shift, (1 << bits) - 1, low=1, bias=1)


def _signed(word: int, shift: int, bits: int) -> _Field:
    return _Field(word, shift, (1 << bits) - 1, low=-(1 << bits - 1), bias=0)


_STRIDES = ("D0 stride", "D1 stride", "D2 stride", "D3 stride")
_WRAPS = ("D0 size", "D1 size", "D2 size")
_PADDING = tuple((f"D{axis} padding before", f"D{axis} padding after") for axis in range(3))


def _packet_fields(word: int) -> dict[str, _Field]:
    return {
        "packet bit": _plain(word, 30, 1),
        "out-of-order id": _plain(word, 24, 6),
        "packet id": _plain(word, 19, 5),
        "packet type": _plain(word, 16, 3),
    }


def _iteration_fields(word: int, stride_bits: int) -> dict[str, _Field]:
    return {
        "iteration stride": _minus_one(word, 0, stride_bits),
        "iteration count": _minus_one(word, stride_bits, 6),
        "current iteration": _plain(word, stride_bits + 6, 6),
    }


def _chain_and_lock_fields(word: int) -> dict[str, _Field]:
    return {
        "TLAST suppression": _plain(word, 31, 1),
        "next BD": _plain(word, 27, 4),
        "chain bit": _plain(word, 26, 1),
        "valid bit": _plain(word, 25, 1),
        "released value": _signed(word, 18, 7),
        "released lock": _plain(word, 13, 4),
        "acquire bit": _plain(word, 12, 1),
        "acquired value": _signed(word, 5, 7),
        "acquired lock": _plain(word, 0, 4),
    }


_LAYOUTS: Mapping[TileKind, Mapping[str, _Field]] = {
    TileKind.SHIM: {
        "length": _plain(0, 0, 32),
        "word address": _plain(1, 2, 30),
        "high address": _plain(2, 0, 16),
        **_packet_fields(2),
        "D0 stride": _minus_one(3, 0, 20),
        "D0 size": _plain(3, 20, 10),
        "D1 stride": _minus_one(4, 0, 20),
        "D1 size": _plain(4, 20, 10),
        "burst": _plain(4, 30, 2),
        "D2 stride": _minus_one(5, 0, 20),
        "AXI cache mode": _plain(5, 24, 4),
        **_iteration_fields(6, stride_bits=20),
        **_chain_and_lock_fields(7),
    },
    TileKind.MEMORY: {
        "length": _plain(0, 0, 17),
        "out-of-order id": _plain(0, 17, 6),
        "packet id": _plain(0, 23, 5),
        "packet type": _plain(0, 28, 3),
        "packet bit": _plain(0, 31, 1),
        "word address": _plain(1, 0, 19),
        "chain bit": _plain(1, 19, 1),
        "next BD": _plain(1, 20, 6),
        "D0 padding before": _plain(1, 26, 6),
        "D0 stride": _minus_one(2, 0, 17),
        "D0 size": _plain(2, 17, 10),
        "TLAST suppression": _plain(2, 31, 1),
        "D1 stride": _minus_one(3, 0, 17),
        "D1 size": _plain(3, 17, 10),
        "D1 padding before": _plain(3, 27, 5),
        "D2 stride": _minus_one(4, 0, 17),
        "D2 size": _plain(4, 17, 10),
        "D2 padding before": _plain(4, 27, 4),
        "compression": _plain(4, 31, 1),
        "D3 stride": _minus_one(5, 0, 17),
        "D0 padding after": _plain(5, 17, 6),
        "D1 padding after": _plain(5, 23, 5),
        "D2 padding after": _plain(5, 28, 4),
        **_iteration_fields(6, stride_bits=17),
        "acquired lock": _plain(7, 0, 8),
        "acquired value": _signed(7, 8, 7),
        "acquire bit": _plain(7, 15, 1),
        "released lock": _plain(7, 16, 8),
        "released value": _signed(7, 24, 7),
        "valid bit": _plain(7, 31, 1),
    },
    TileKind.CORE: {
        "length": _plain(0, 0, 14),
        "word address": _plain(0, 14, 14),
        **_packet_fields(1),
        "compression": _plain(1, 31, 1),
        "D0 stride": _minus_one(2, 0, 13),
        "D1 stride": _minus_one(2, 13, 13),
        "D2 stride": _minus_one(3, 0, 13),
        "D0 size": _plain(3, 13, 8),
        "D1 size": _plain(3, 21, 8),
        **_iteration_fields(4, stride_bits=13),
        **_chain_and_lock_fields(5),
    },
}
