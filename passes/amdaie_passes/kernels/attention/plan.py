"""How an attention is tiled and laid over the array."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from amdaie_passes.tile import Grid, Plan


@dataclass(frozen=True)
class AttentionPlan(Plan):
    """Each core holds `m` queries, and attends to `n` keys at a time."""

    m: int
    n: int
    q_groups: int
    """Groups of columns take different queries, each at its own pace and with its own streams."""
    key_heads: int
    """A group works on this many side by side."""
    kv_splits: int
    """These cores hold the same queries. They take the key tiles in turn, and merge at the end."""
    q_cores: int
    """These cores get the same key tiles, and hold different queries."""
    query_heads: int
    """The `q_cores` take this many between them. Those with the same one take the next queries."""
    rows: int
    """The plan uses this many rows of cores."""
    depth: int
    """A core's memory holds this many tiles of K, and of V."""
    mask_steps: int
    """A mask's tiles come for this many steps at once."""
    is_ragged: int = 1
    """The cores have the code to clear what lies past the last query and the last key."""

    former_names: ClassVar[Mapping[str, str]] = {
        "teams": "q_groups",
        "stages": "kv_splits",
        "sharers": "q_cores",
    }

    @property
    def grid(self) -> Grid:
        axes = {
            "q_group": self.q_groups,
            "kv_head": self.key_heads,
            "q_head": self.query_heads,
            "q_tile": self.query_tiles,
            "kv_split": self.kv_splits,
        }
        return Grid(axes, self.rows, cascade="kv_split")

    @property
    def query_tiles(self) -> int:
        """A group has this many tiles of each query head."""
        return self.q_cores // self.query_heads

    @property
    def group_queries(self) -> int:
        return self.m * self.query_tiles

    @property
    def block(self) -> tuple[int, int, int, int]:
        """One wave takes this many batches, key heads, query heads and queries."""
        return 1, self.key_heads, self.query_heads, self.q_groups * self.group_queries

    @property
    def keys_per_step(self) -> int:
        return self.kv_splits * self.n
