"""Says how many elements each op handles, and holds masks with a bit for each."""

from dataclasses import dataclass
from functools import partial, reduce

from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.types import Value

LANE_COUNTS = (16, 32, 64)


@dataclass(frozen=True)
class Lanes:
    """Any count works on both ISAs. A float op is one instruction up to `native_floats` lanes."""

    builder: Builder
    count: int

    def __post_init__(self) -> None:
        if self.count not in LANE_COUNTS:
            raise ValueError(f"vector code has one of {LANE_COUNTS} lanes, not {self.count}")

    @property
    def is_aie2(self) -> bool:
        return self.builder.target.isa == "aie2"

    @property
    def native_floats(self) -> int:
        return 16 if self.is_aie2 else self.count


@dataclass(frozen=True)
class Mask:
    """Scalar words hold a truth value for each lane. The bits past `per_word` are undefined."""

    lanes: Lanes
    source: tuple[Value, ...] | bool
    per_word: int = 32

    def words(self, per_word: int) -> list[Value]:
        assert not isinstance(self.source, bool), "ops on a constant mask fold"
        words, binary = self.source, self.lanes.builder.binary
        if per_word == self.per_word or self.lanes.count == 16:
            return list(words)
        if per_word == 16:
            return [half for word in words for half in (word, binary("lshr", word, 16))]
        return [
            binary("or", binary("and", low, 0xFFFF), binary("shl", high, 16))
            for low, high in zip(words[::2], words[1::2], strict=True)
        ]

    def any(self) -> Value:
        """Return an i1 that says whether some lane is set."""
        builder = self.lanes.builder
        union = reduce(partial(builder.binary, "or"), self.words(self.per_word))
        if (used := min(self.per_word, self.lanes.count)) < 32:
            union = builder.binary("and", union, 2**used - 1)
        return builder.compare("ne", union, 0)

    def __invert__(self) -> "Mask":
        if isinstance(self.source, bool):
            return Mask(self.lanes, not self.source)
        words = (self.lanes.builder.binary("xor", word, -1) for word in self.source)
        return Mask(self.lanes, tuple(words), self.per_word)

    def __and__(self, other: "Mask") -> "Mask":
        return self._combine("and", other, neutral=True)

    def __or__(self, other: "Mask") -> "Mask":
        return self._combine("or", other, neutral=False)

    def _combine(self, opcode: str, other: "Mask", *, neutral: bool) -> "Mask":
        for known, rest in ((self, other), (other, self)):
            if isinstance(known.source, bool):
                return rest if known.source == neutral else known
        pairs = zip(self.words(self.per_word), other.words(self.per_word), strict=True)
        words = (self.lanes.builder.binary(opcode, *pair) for pair in pairs)
        return Mask(self.lanes, tuple(words), self.per_word)
