"""Locks, the cascade and the control registers."""

from functools import partial, reduce
from operator import and_

from amdaie_flow.emulator.core.ir.types import Type
from amdaie_flow.emulator.core.models.lanes import Body, Lanes
from amdaie_flow.emulator.core.models.rounding import ROUNDING_MODES, SATURATION_MODES
from amdaie_flow.emulator.core.models.table import AIE2, AIE2P, NotModelledError, Unit, intrinsic
from amdaie_flow.emulator.core.request import RequestKind

_REGISTERS = {
    AIE2: {6: "rounding", 9: "saturation"},
    AIE2P: {1: "rounding", 0: "saturation"},
}
_MODES = {"rounding": ROUNDING_MODES, "saturation": SATURATION_MODES}
# mlir-aie sets aie2's saturation register on aie2p too, where it leaves both modes alone.
_WITHOUT_EFFECT = {AIE2: (), AIE2P: (9,)}


@intrinsic("acquire", "i32, i32 ->", Unit.LOCK)
def _acquire(body: Body, lock: Lanes, value: Lanes) -> None:
    body.pause(RequestKind.ACQUIRE, lock, value)


@intrinsic("release", "i32, i32 ->", Unit.LOCK)
def _release(body: Body, lock: Lanes, value: Lanes) -> None:
    body.pause(RequestKind.RELEASE, lock, value)


@intrinsic("scd.read.vec", "const -> 16xi32", Unit.CASCADE_GET)
@intrinsic("scd.read.acc32", "const -> acc 8xi64", Unit.CASCADE_GET, AIE2)
@intrinsic("scd.read.acc32", "const -> acc 16xi32", Unit.CASCADE_GET, AIE2P)
def _cascade_get(body: Body, enable: int) -> Lanes:
    if enable != 1:
        raise NotModelledError(f"the enable operand {enable}")
    body.pause(RequestKind.CASCADE_GET)
    return body.get("cascade", Type(16, "i32"))


@intrinsic("mcd.write.vec", "16xi32, const ->", Unit.CASCADE_PUT)
@intrinsic("mcd.write.acc32", "acc 8xi64, const ->", Unit.CASCADE_PUT)
def _cascade_put(body: Body, data: Lanes, enable: int) -> None:
    if enable != 1:
        raise NotModelledError(f"the enable operand {enable}")
    body.set("cascade", data)
    body.pause(RequestKind.CASCADE_PUT)


def _register(isa: tuple[str], index: int) -> str:
    if index not in _REGISTERS[isa]:
        known = " and ".join(f"{name} is {number}" for number, name in _REGISTERS[isa].items())
        raise NotModelledError(f"control register {index} ({known})")
    return _REGISTERS[isa][index]


def _set_register(isa: tuple[str], body: Body, index: int, value: Lanes) -> None:
    if index not in _WITHOUT_EFFECT[isa]:
        name = _register(isa, index)
        unknown = reduce(and_, map(value.ne, _MODES[name]))
        body.trap_if(unknown, f"sets the unknown {name} mode {{0}}", value)
        body.set(name, value)


def _get_register(isa: tuple[str], body: Body, index: int) -> Lanes:
    return body.get(_register(isa, index))


for _isa in _REGISTERS:
    intrinsic("set.ctrl.reg", "const, i32 ->", Unit.SCALAR, _isa)(partial(_set_register, _isa))
    intrinsic("get.ctrl.reg", "const -> i32", Unit.SCALAR, _isa)(partial(_get_register, _isa))
