"""Applies the rewrites of updates, in the order of the program."""

from amdaie_flow.frontend.corrections.indices import drops_updates
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.reading.structured import producer
from amdaie_flow.frontend.recognize.cache.nesting import direct_update, selected_update
from amdaie_flow.frontend.recognize.cache.scatters import scattered_updates


def recognize(placement: Placement) -> None:
    for op in placement.ops():
        with building.before(op):
            if op.name == "iree_linalg_ext.scatter":
                value = None if drops_updates(op) else scattered_updates(op)
            else:
                value = selected_update(op)
                value = direct_update(op if value is None else producer(value)) or value
        if value is not None:
            op.result.replace_all_uses_with(value)
            op.erase()
