"""Finds the loops of an attention kernel, and how its operands move along them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from amdaie_flow.frontend.reading.extent import ZERO, Extent, product
from amdaie_flow.frontend.reading.formula import Formula
from amdaie_flow.frontend.reading.nest import Loop, loop_nest, size_of_loop
from amdaie_flow.frontend.reading.view import Run, View
from amdaie_flow.frontend.recognize.attention.recognition import Attention

_QUERY, _KEY, _VALUE, _RESULT = range(4)


@dataclass(frozen=True)
class Loops:
    """Each view has a dimension of one run for each of `sizes`."""

    sizes: list[Extent]
    query: View
    key: View
    value: View
    result: View
    scores: Formula
    batches: list[int]
    rows: list[int]
    keys: list[int]
    key_widths: list[int]
    value_widths: list[int]

    @staticmethod
    def of(attention: Attention, result: View) -> Loops | None:
        """Gives none if the operands are split at places that no one nest has."""
        op = attention.second.op
        own = [attention.query, attention.key, attention.value]
        placed = result.over_loops(op.loops_of_operand(-1), attention.value.sizes)
        views = [*own, placed, *attention.scores.views]
        outputs = [loop for loop in op.loops_of_operand(-1) if loop is not None]
        kept = loop_nest([view.select(outputs) for view in views])
        keys = loop_nest([view.select(op.reduction_loops) for view in views])
        widths = loop_nest(attention.widths)
        if kept is None or keys is None or widths is None:
            return None
        for place, (query, key) in enumerate(widths):
            widths[place] = (query, key, *[Run(query.size, ZERO)] * (len(views) - 2))
        nest = [*kept, *keys, *widths]
        moved = [
            replace(view, dimensions=tuple((loop[place],) for loop in nest))
            for place, view in enumerate(views)
        ]
        scores = attention.scores.map_views(dict(zip(views, moved, strict=True)).get)
        assert scores is not None
        places = range(len(kept))
        value_widths = [n for n in places if _moved_by(kept[n]) == {_VALUE, _RESULT}][-1:]
        rows = [n for n in places if _moved_by(kept[n]).isdisjoint({_KEY, _VALUE})]
        return Loops(
            list(map(size_of_loop, nest)),
            moved[_QUERY],
            moved[_KEY],
            moved[_VALUE],
            moved[_RESULT],
            scores,
            batches=[n for n in places if n not in (*rows, *value_widths)],
            rows=rows,
            keys=list(range(len(kept), len(kept) + len(keys))),
            key_widths=list(range(len(kept) + len(keys), len(nest))),
            value_widths=value_widths,
        )

    @property
    def groups(self) -> list[list[int]]:
        """Gives the loops in each of the kernel's: batches, rows, keys, the two widths."""
        singles = [[loop] for loop in (*self.batches, *self.rows)]
        return [*singles, self.keys, self.key_widths, self.value_widths]

    @property
    def indexing(self) -> list[list[int]]:
        """Gives the kernel's loops that index the query, the key, the value and the result."""
        *outer, keys, key_width, value_width = range(len(self.groups))
        batches = outer[: len(self.batches)]
        return [
            [*outer, key_width],
            [*batches, keys, key_width],
            [*batches, keys, value_width],
            [*outer, value_width],
        ]

    def size(self, loops: Sequence[int]) -> Extent:
        return product(self.sizes[loop] for loop in loops)


def _moved_by(loop: Loop) -> set[int]:
    return {place for place, run in enumerate(loop) if run.stride != ZERO}
