"""Sets the core's rounding and saturation registers, which each ISA numbers its own way."""

from amdaie_flow.codegen.llvm.builder import Builder

_ROUNDING_REGISTER = {"aie2": 6, "aie2p": 1}
_SATURATION_REGISTER = {"aie2": 9, "aie2p": 0}
_NEAREST_EVEN = 12
_WRAP = 0


def set_modes(builder: Builder) -> None:
    """Set what every kernel relies on. Rounding starts as floor, and modes outlive a program."""
    builder.intrinsic("set.ctrl.reg", _ROUNDING_REGISTER[builder.target.isa], _NEAREST_EVEN)
    builder.intrinsic("set.ctrl.reg", _SATURATION_REGISTER[builder.target.isa], _WRAP)
