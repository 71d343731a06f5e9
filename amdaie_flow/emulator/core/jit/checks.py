"""The checks and counters that translated code runs."""

from amdaie_flow.emulator.core.models.lanes import COUNTER, Body, Lanes
from amdaie_flow.emulator.core.state import Pause

OWN_MEMORY = 0x70000


def charge(body: Body, cycles: Lanes, derated: Lanes) -> None:
    body.count("cycles", cycles)
    body.count("derated_cycles", derated)


def charge_bytes(body: Body, size: Lanes, derating: Lanes) -> None:
    """The C library moves a byte at a time. `derating` is in hundredths."""
    charge(body, size, (size.to("float") * derating.to("float") / 100).to("i32"))


def pass_checkpoint(body: Body) -> None:
    body.pause_if(body.get("cycles", COUNTER) > body.get("checkpoint", COUNTER), Pause.CHECKPOINT)


def check_trips(body: Body, trips: Lanes, least: Lanes, greatest: Lanes) -> None:
    broken = "breaks a promise of llvm.loop.itercount.range: a loop makes {0} trips, not at "
    body.trap_if(least.above(trips), broken + "least {1}", trips, least)
    body.trap_if(trips.above(greatest), broken + "most {1}", trips, greatest)


def check_divisor(body: Body, divisor: Lanes) -> None:
    body.trap_if(_any(divisor.eq(0)), "divides by zero")


def check_signed_division(body: Body, dividend: Lanes, divisor: Lanes) -> None:
    check_divisor(body, divisor)
    overflows = dividend.eq(-1 << (dividend.type.lane_bits - 1)) & divisor.eq(-1)
    body.trap_if(_any(overflows), "divides the least integer by -1")


def _any(flags: Lanes) -> Lanes:
    return flags.view(f"i{len(flags)}").ne(0)


def check_unreached(body: Body) -> None:
    body.trap_if(body.i32(0).eq(0), "reaches an `unreachable`")


def push_frame(body: Body, size: Lanes) -> Lanes:
    """Its address. The stack grows upward from the start of the core's own memory."""
    start, room = body.get("stack_used"), body.get("stack_bytes")
    used = start + size
    body.trap_if(used > room, "overflows its stack: it needs {0} bytes and has {1}", used, room)
    body.set("stack_used", used)
    return start + OWN_MEMORY


def pop_frame(body: Body, size: Lanes) -> None:
    body.set("stack_used", body.get("stack_used") - size)
