"""The verifier finds hazards, each of which breaks a rule."""

from enum import Enum, auto
from typing import NamedTuple


class Rule(Enum):
    QUEUE = auto()
    """A channel has no more unfinished tasks than its queue holds. The hardware drops the rest."""
    LIVE_BD = auto()
    """No BD of an unfinished task is rewritten."""
    UNFINISHED = auto()
    """A stream waits for all that it starts, since the next one relies on idle channels."""
    LOCK_RACE = auto()
    """No two channels acquire one lock, or release one: the faster would take the other's turn."""
    ARBITER = auto()
    """Packets of two channels share an arbiter only to merge, in an order that locks fix."""
    REROUTE = auto()
    """A circuit is switched only once tokens show that all its words have arrived."""
    OVERLAP = auto()
    """Unfinished tasks do not write the same bytes of the host: such writes have no order."""
    DEPENDENCE = auto()
    """No unfinished task reads bytes of the host that another one writes."""
    BUFFER = auto()
    """A shim stays inside a buffer whose address the firmware translates."""
    TOKEN = auto()
    """Each wait has a token, and the token has a route."""
    PROGRAM = auto()
    """Writes reach a tile, and tasks run valid BDs that their channel can use."""


class Finding(NamedTuple):
    """A hazard that has not been given its place yet."""

    rule: Rule
    message: str
    proved: bool = True


class Hazard(NamedTuple):
    rule: Rule
    message: str
    proved: bool
    """It is a fault. Otherwise the design may be right for a reason that waits do not show."""
    instruction: int | None
    """This is its index in the stream, or None for the configuration."""
