"""Tasks that have been queued, and the channels that a wait names."""

from dataclasses import dataclass

from amdaie_passes.control.instructions import TokenWait
from amdaie_passes.target import Tile
from amdaie_passes.target.channel import Channel
from amdaie_passes.target.descriptor import BufferDescriptor


@dataclass(eq=False, slots=True)
class QueuedTask:
    channel: Channel
    bds: dict[int, BufferDescriptor]
    """They go by the address of their registers, in the order in which they run."""
    issues_token: bool
    is_endless: bool
    instruction: int | None
    runs: int

    @property
    def words(self) -> int:
        """It moves this many in all or, if it is endless, in one round."""
        runs = 1 if self.is_endless else self.runs
        return runs * sum(bd.length for bd in self.bds.values())


def awaited_channels(wait: TokenWait) -> list[Channel]:
    column, row = wait.tile
    return [
        Channel(Tile(column + across, row + up), wait.direction, wait.channel)
        for across in range(wait.columns)
        for up in range(wait.rows)
    ]
