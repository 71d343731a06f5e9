"""Lists every op and intrinsic that core IR may hold, with the evidence that Peano selects it.

Peano scalarises no vector arithmetic: an op that it lacks stops `llc`. So the builder emits
nothing that is not listed here. The rows were read from source, not tried on the compiler.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

AIE2 = ("aie2",)
AIE2P = ("aie2p",)
BOTH = AIE2 + AIE2P


class Evidence(Enum):
    """These are files of Xilinx/llvm-aie for aie2 and aie2p, but the last is mlir-aie's."""

    LEGALIZER = "llvm/lib/Target/AIE/{AIE2,aie2p/AIE2P}LegalizerInfo.cpp"
    PATTERNS = "llvm/lib/Target/AIE/{AIE2,aie2p/AIE2P}InstrPatterns.td"
    COMBINER = "llvm/lib/Target/AIE/AIECombine.td"
    INTRINSICS = "llvm/include/llvm/IR/Intrinsics{AIE2,AIE2P}.td"
    VENDOR_OUTPUT = "what mlir-aie emits: lib/Conversion/AIEVecToLLVM, AIECoreToStandard.cpp"


class Shape(NamedTuple):
    """The legalizer sees this much of a type, and does not tell floats from integers."""

    lanes: int
    lane_bits: int


@dataclass(frozen=True)
class Generic:
    """The ops are legal where each of their types is one of `shapes`."""

    opcodes: str
    shapes: frozenset[Shape]
    isas: tuple[str, ...]
    evidence: Evidence


@dataclass(frozen=True)
class Intrinsic:
    """It is called as `llvm.<isa>.<name>`. Several results come as a struct."""

    name: str
    signature: str
    isas: tuple[str, ...]
    evidence: Evidence
    has_effect: bool = False


def _scalars(*widths: int) -> frozenset[Shape]:
    return frozenset(Shape(1, width) for width in widths)


def _vectors(*widths: int, lane_bits: Sequence[int] = (8, 16, 32)) -> frozenset[Shape]:
    return frozenset(Shape(width // lane, lane) for width in widths for lane in lane_bits)


_SCALARS = _scalars(1, 8, 16, 32)
_AIE2_REGISTERS = _vectors(256, 512, 1024, lane_bits=(8, 16, 32, 64))
_AIE2P_REGISTERS = _AIE2_REGISTERS | _vectors(2048, lane_bits=(32, 64))

_LEGALIZER, _PATTERNS, _COMBINER, _INTRINSICS, _VENDOR_OUTPUT = Evidence

# fmt: off
GENERICS = (
    Generic("add sub mul and or xor shl lshr ashr icmp", _SCALARS, BOTH, _LEGALIZER),
    Generic("sdiv udiv srem urem", _SCALARS, BOTH, _LEGALIZER),  # Calls into the C library.
    Generic("trunc sext zext bitcast select phi", _SCALARS, BOTH, _LEGALIZER),
    Generic("ptrtoint", _scalars(32), BOTH, _LEGALIZER),
    Generic("load store", _scalars(8, 16, 32), BOTH, _LEGALIZER),
    Generic("load store bitcast", _AIE2_REGISTERS | _vectors(128), AIE2, _LEGALIZER),
    Generic("load store bitcast", _AIE2P_REGISTERS | _vectors(128), AIE2P, _LEGALIZER),
    Generic("phi", _AIE2_REGISTERS, AIE2, _LEGALIZER),
    Generic("phi", _AIE2P_REGISTERS, AIE2P, _LEGALIZER),
    Generic("add sub and or select", _vectors(512), BOTH, _PATTERNS),
    Generic("insertelement extractelement", _vectors(256, 512, 1024), BOTH, _LEGALIZER),
    # These put the exponents of bfp16 together, in a pair of scalar registers.
    Generic("insertelement bitcast", _vectors(64, lane_bits=(8, 32)), AIE2P, _LEGALIZER),
    # Only with the masks of `is_cheap_shuffle`.
    Generic("shufflevector", _AIE2P_REGISTERS | _vectors(128, 2048), AIE2P, _COMBINER),
)

INTRINSICS = (
    # Locks, modes and the cascade.
    Intrinsic("acquire", "i32, i32 ->", BOTH, _VENDOR_OUTPUT, has_effect=True),
    Intrinsic("release", "i32, i32 ->", BOTH, _VENDOR_OUTPUT, has_effect=True),
    Intrinsic("set.ctrl.reg", "i32, i32 ->", BOTH, _VENDOR_OUTPUT, has_effect=True),
    Intrinsic("scd.read.vec", "i32 -> 16xi32", BOTH, _VENDOR_OUTPUT, has_effect=True),
    Intrinsic("mcd.write.vec", "16xi32, i32 ->", BOTH, _VENDOR_OUTPUT, has_effect=True),

    # Moving data.
    Intrinsic("ext.I256.I512", "16xi32, i32 -> 8xi32", AIE2, _PATTERNS),
    Intrinsic("ext.I512.I1024", "32xi32, i32 -> 16xi32", AIE2, _VENDOR_OUTPUT),
    Intrinsic("ext.512.1024.acc", "16xi64, i32 -> 8xi64", AIE2, _PATTERNS),
    Intrinsic("concat.I512.I256", "8xi32, 8xi32 -> 16xi32", AIE2, _VENDOR_OUTPUT),
    Intrinsic("concat.I1024.I512", "16xi32, 16xi32 -> 32xi32", AIE2, _PATTERNS),
    Intrinsic("concat.1024.512.acc", "8xi64, 8xi64 -> 16xi64", AIE2, _PATTERNS),
    Intrinsic("extract.I128.I512", "16xi32 -> 4xi32", AIE2, _INTRINSICS),
    Intrinsic("set.I512.I128", "4xi32 -> 16xi32", AIE2, _VENDOR_OUTPUT),
    Intrinsic("set.I512.I256", "8xi32, i32 -> 16xi32", AIE2, _VENDOR_OUTPUT),
    Intrinsic("vbroadcast8.I512", "i32 -> 64xi8", AIE2, _PATTERNS),
    Intrinsic("vbroadcast16.I512", "i32 -> 32xi16", AIE2, _VENDOR_OUTPUT),
    Intrinsic("vbroadcast32.I512", "i32 -> 16xi32", AIE2, _PATTERNS),
    Intrinsic("vextract.broadcast128.I512", "16xi32, i32 -> 16xi32", AIE2P, _PATTERNS),
    Intrinsic("vshuffle", "16xi32, 16xi32, i32 -> 16xi32", BOTH, _PATTERNS),
    # Four lanes are addresses, and each gives 64 bits.
    Intrinsic("load.4x16.lo", "8xi32 -> 8xi32", BOTH, _PATTERNS),
    Intrinsic("load.4x16.hi", "8xi32 -> 8xi32", BOTH, _PATTERNS),

    # Multiplying blocks: A, B, the accumulator, and a word that gives the shape and signs.
    Intrinsic("bf.mac16.conf", "32xbf16, 32xbf16, 8xi64, i32 -> 8xi64", AIE2, _VENDOR_OUTPUT),
    Intrinsic("I512.I512.ACC1024.acc32.mac.conf", "64xi8, 16xi32, 16xi64, i32 -> 16xi64",
              AIE2, _VENDOR_OUTPUT),
    Intrinsic("I512.I512.ACC2048.mac.conf", "16xi32, 32xi16, 32xi64, i32 -> 32xi64",
              AIE2P, _VENDOR_OUTPUT),
    Intrinsic("I1024.I1024.ACC2048.mac.conf", "32xi32, 64xi16, 32xi64, i32 -> 32xi64",
              AIE2P, _VENDOR_OUTPUT),
    Intrinsic("I1024.I1024.ACC2048.bf.mac.conf", "64xbf16, 64xbf16, 64xf32, i32 -> 64xf32",
              AIE2P, _INTRINSICS),
    Intrinsic("BFP576.BFP576.ACC2048.mac.conf",
              "64xi8, 8xi8, 64xi8, 8xi8, 64xi32, i32 -> 64xi32", AIE2P, _VENDOR_OUTPUT),

    # Lane by lane: floats.
    Intrinsic("add.accfloat", "8xi64, 8xi64, i32 -> 8xi64", AIE2, _VENDOR_OUTPUT),
    Intrinsic("sub.accfloat", "8xi64, 8xi64, i32 -> 8xi64", AIE2, _VENDOR_OUTPUT),
    Intrinsic("bf.mul16.conf", "32xbf16, 32xbf16, i32 -> 8xi64", AIE2, _VENDOR_OUTPUT),
    Intrinsic("bf.msc16.conf", "32xbf16, 32xbf16, 8xi64, i32 -> 8xi64", AIE2, _INTRINSICS),
    Intrinsic("ACC2048.accfloat.add.conf", "64xf32, 64xf32, i32 -> 64xf32", AIE2P, _VENDOR_OUTPUT),
    Intrinsic("ACC2048.accfloat.sub.conf", "64xf32, 64xf32, i32 -> 64xf32", AIE2P, _VENDOR_OUTPUT),
    Intrinsic("I512.I512.ACC512.bf.mul.conf", "32xbf16, 32xbf16, i32 -> 16xf32",
              AIE2P, _VENDOR_OUTPUT),
    Intrinsic("I512.I512.ACC512.bf.mac.conf", "32xbf16, 32xbf16, 16xf32, i32 -> 16xf32",
              AIE2P, _INTRINSICS),
    Intrinsic("I512.I512.ACC512.bf.msc.conf", "32xbf16, 32xbf16, 16xf32, i32 -> 16xf32",
              AIE2P, _INTRINSICS),
    Intrinsic("I512.I512.ACC1024.bf.mul.conf", "32xbf16, 32xbf16, i32 -> 32xf32",
              AIE2P, _INTRINSICS),
    Intrinsic("I512.I512.ACC1024.bf.mac.conf", "32xbf16, 32xbf16, 32xf32, i32 -> 32xf32",
              AIE2P, _VENDOR_OUTPUT),
    Intrinsic("I512.I512.ACC1024.bf.msc.conf", "32xbf16, 32xbf16, 32xf32, i32 -> 32xf32",
              AIE2P, _INTRINSICS),
    Intrinsic("I1024.I1024.ACC2048.bf.mul.conf", "64xbf16, 64xbf16, i32 -> 64xf32",
              AIE2P, _INTRINSICS),
    Intrinsic("I1024.I1024.ACC2048.bf.msc.conf", "64xbf16, 64xbf16, 64xf32, i32 -> 64xf32",
              AIE2P, _INTRINSICS),
    Intrinsic("exp2", "16xf32 -> 16xbf16", AIE2P, _INTRINSICS),
    Intrinsic("vgebf16", "32xbf16, 32xbf16 -> i32", BOTH, _INTRINSICS),
    Intrinsic("vmax.ltbf16", "32xbf16, 32xbf16 -> 32xbf16, i32", BOTH, _VENDOR_OUTPUT),
    Intrinsic("vmin.gebf16", "32xbf16, 32xbf16 -> 32xbf16, i32", BOTH, _INTRINSICS),

    # Lane by lane: integers. A mask has a bit for each lane.
    Intrinsic("vlt16", "32xi16, 32xi16, i32 -> i32", BOTH, _INTRINSICS),
    Intrinsic("vlt32", "16xi32, 16xi32, i32 -> i32", BOTH, _INTRINSICS),
    Intrinsic("veqz16", "32xi16 -> i32", BOTH, _INTRINSICS),
    Intrinsic("veqz32", "16xi32 -> i32", BOTH, _INTRINSICS),
    Intrinsic("vsel16", "32xi16, 32xi16, i32 -> 32xi16", BOTH, _PATTERNS),
    Intrinsic("vsel32", "16xi32, 16xi32, i32 -> 16xi32", BOTH, _PATTERNS),
    Intrinsic("vaddsub16", "32xi16, 32xi16, i32 -> 32xi16", BOTH, _INTRINSICS),
    Intrinsic("vaddsub32", "16xi32, 16xi32, i32 -> 16xi32", BOTH, _INTRINSICS),
    Intrinsic("vmax.lt32", "16xi32, 16xi32, i32 -> 16xi32, i32", BOTH, _VENDOR_OUTPUT),
    Intrinsic("vmin.ge32", "16xi32, 16xi32, i32 -> 16xi32, i32", BOTH, _INTRINSICS),
    Intrinsic("I512.I512.ACC1024.acc64.mac.conf", "64xi8, 16xi32, 16xi64, i32 -> 16xi64",
              AIE2, _VENDOR_OUTPUT),
    Intrinsic("I512.I512.acc32.mul.conf", "64xi8, 16xi32, i32 -> 16xi64", AIE2, _INTRINSICS),
    Intrinsic("I1024.I1024.ACC2048.mul.conf", "32xi32, 64xi16, i32 -> 32xi64", AIE2P, _INTRINSICS),
    Intrinsic("add.acc", "16xi64, 16xi64, i32 -> 16xi64", AIE2, _PATTERNS),
    Intrinsic("ACC2048.add.conf", "32xi64, 32xi64, i32 -> 32xi64", AIE2P, _INTRINSICS),

    # Converting.
    Intrinsic("acc32.v32.I256.ups", "32xi8, i32, i32 -> 16xi64", AIE2, _INTRINSICS),
    Intrinsic("acc32.v32.I256.ups", "32xi8, i32, i32 -> 32xi32", AIE2P, _INTRINSICS),
    Intrinsic("acc32.v32.I512.ups", "32xi16, i32, i32 -> 16xi64", AIE2, _VENDOR_OUTPUT),
    Intrinsic("acc32.v32.I512.ups", "32xi16, i32, i32 -> 32xi32", AIE2P, _VENDOR_OUTPUT),
    Intrinsic("I256.v32.acc32.srs", "16xi64, i32, i32 -> 32xi8", AIE2, _VENDOR_OUTPUT),
    Intrinsic("I256.v32.acc32.srs", "32xi32, i32, i32 -> 32xi8", AIE2P, _VENDOR_OUTPUT),
    Intrinsic("I512.v32.acc32.srs", "16xi64, i32, i32 -> 32xi16", AIE2, _INTRINSICS),
    Intrinsic("I512.v32.acc32.srs", "32xi32, i32, i32 -> 32xi16", AIE2P, _INTRINSICS),
    Intrinsic("acc64.v16.I512.ups", "16xi32, i32, i32 -> 16xi64", BOTH, _INTRINSICS),
    Intrinsic("I512.v16.acc64.srs", "16xi64, i32, i32 -> 16xi32", BOTH, _INTRINSICS),
    Intrinsic("unpack.I8.I4", "32xi8, i32 -> 32xi16", AIE2, _INTRINSICS),
    Intrinsic("unpack.I512.I8.I4", "32xi8, i32 -> 64xi8", AIE2P, _INTRINSICS),
    Intrinsic("v16bf16.to.v16i32", "16xbf16, i32 -> 16xi32", BOTH, _INTRINSICS),
    Intrinsic("v16bf16.to.v16accfloat", "16xbf16 -> 16xf32", AIE2P, _VENDOR_OUTPUT),
    Intrinsic("v16accfloat.to.v16bf16", "16xf32 -> 16xbf16", AIE2P, _VENDOR_OUTPUT),
    Intrinsic("v16bf16.to.v16accfloat", "16xbf16 -> 8xi64", AIE2, _VENDOR_OUTPUT),
    Intrinsic("v16accfloat.to.v16bf16", "8xi64 -> 16xbf16", AIE2, _VENDOR_OUTPUT),
    Intrinsic("v32bf16.to.v32accfloat", "32xbf16 -> 32xf32", AIE2P, _VENDOR_OUTPUT),
    Intrinsic("v32accfloat.to.v32bf16", "32xf32 -> 32xbf16", AIE2P, _VENDOR_OUTPUT),
    Intrinsic("v64accfloat.to.v64bfp16ebs8", "64xf32 -> 64xi8, 8xi8", AIE2P, _VENDOR_OUTPUT),
)
# fmt: on

_INTRINSIC_NAMED = {(isa, row.name): row for row in INTRINSICS for isa in row.isas}


class NotInTableError(Exception):
    """The code generator is at fault: it asked for something that Peano may not select."""


def intrinsic_named(isa: str, name: str) -> Intrinsic:
    if (isa, name) not in _INTRINSIC_NAMED:
        raise NotInTableError(f"the op table has no llvm.{isa}.{name}")
    return _INTRINSIC_NAMED[isa, name]


def is_legal(isa: str, opcode: str, *shapes: Shape) -> bool:
    return any(
        isa in row.isas and opcode in row.opcodes.split() and row.shapes.issuperset(shapes)
        for row in GENERICS
    )


def is_legal_constant(isa: str, shape: Shape) -> bool:
    """Until April 2026, Peano selected no splat of i64 lanes on aie2 (Xilinx/llvm-aie#832)."""
    return isa in AIE2P or shape.lanes == 1 or shape.lane_bits < 64


def is_cheap_shuffle(mask: Sequence[int | None], lane_bits: int) -> bool:
    """Tell whether the combiner knows the mask, in which None is poison. Others go lane by lane."""
    used = [lane for lane in mask if lane is not None]
    if not used or list(mask[: len(used)]) != used:
        return False
    # An aligned part, a join or a widening is one run; a broadcast repeats a short one.
    run = len(set(used))
    is_aligned_run = used[0] % run == 0 and used == list(range(used[0], used[0] + run)) * (
        len(used) // run
    )
    return is_aligned_run and (run == len(used) or run * lane_bits <= 64)


def least_alignment(size: int) -> int:
    """Below this, Peano turns an access of `size` bytes into scalar code."""
    return min(size, 32)
