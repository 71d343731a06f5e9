"""The core's control registers for rounding and saturation, which each ISA numbers its own way."""

from enum import IntEnum

from amdaie_flow.codegen.llvm.builder import Builder

_ROUNDING_REGISTER = {"aie2": 6, "aie2p": 1}
_SATURATION_REGISTER = {"aie2": 9, "aie2p": 0}


class Rounding(IntEnum):
    FLOOR = 0
    NEAREST_EVEN = 12


def set_rounding(builder: Builder, mode: Rounding) -> None:
    builder.intrinsic("set.ctrl.reg", _ROUNDING_REGISTER[builder.target.isa], int(mode))


def set_saturation(builder: Builder, is_on: bool) -> None:
    builder.intrinsic("set.ctrl.reg", _SATURATION_REGISTER[builder.target.isa], int(is_on))
