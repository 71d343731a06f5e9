"""A timeline says when each core and DMA channel was busy, as a trace that Perfetto opens."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from amdaie_flow import files
from amdaie_passes.target import Tile


@dataclass(slots=True)
class _Span:
    label: str
    start: float
    end: float


class Timeline:
    """Spans are in modelled cycles, with ideally scheduled cores. Emulators may share one."""

    def __init__(self) -> None:
        self.end = 0.0
        self.clock_hz = 1
        self._tracks: dict[tuple[Tile | None, str], list[_Span]] = {}

    def record(self, tile: Tile | None, track: str, label: str, start: float, end: float) -> None:
        """Adds a span after the others of its track. The firmware's track has no tile."""
        spans = self._tracks.setdefault((tile, track), [])
        if spans and spans[-1].label == label and spans[-1].end == start:
            spans[-1].end = end
        elif end > start:
            spans.append(_Span(label, start, end))
        self.end = max(self.end, end)

    def write(self, path: Path) -> None:
        """Writes Chrome's trace event format: a process for each tile, a thread for each track."""
        trace = {"displayTimeUnit": "ns", "traceEvents": list(self._events())}
        files.write(path, json.dumps(trace).encode())

    def _events(self) -> Iterator[dict[str, object]]:
        microseconds = 1e6 / self.clock_hz
        tiles = [None, *sorted({tile for tile, _ in self._tracks if tile is not None})]
        for process, tile in enumerate(tiles, 1):
            name = "NPU (modelled)" if tile is None else f"{tile.kind.value} tile {tile}"
            yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
        # Perfetto takes a thread whose id is a process's for that process's main thread.
        for thread, ((tile, track), spans) in enumerate(self._tracks.items(), len(tiles) + 1):
            place = {"pid": tiles.index(tile) + 1, "tid": thread}
            yield {"ph": "M", "name": "thread_name", **place, "args": {"name": track}}
            for span in spans:
                # Whole nanoseconds, or rounding could make neighbouring spans overlap.
                start = round(span.start * microseconds, 3)
                duration = round(round(span.end * microseconds, 3) - start, 3)
                yield {"ph": "X", "name": span.label, **place, "ts": start, "dur": duration}
