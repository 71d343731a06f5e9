"""Compiles the host module from IREE's phase `flow` to a .vmfb."""

from collections.abc import Sequence

from amdaie_flow.frontend.fallbacks import add_fallbacks
from amdaie_flow.frontend.host.cpu_check import add_cpu_check
from amdaie_flow.frontend.host.settling import add_settling, is_state
from amdaie_flow.frontend.parameters import parameters_in
from amdaie_flow.frontend.plugin_calls import call_plugin
from amdaie_flow.frontend.reading.structured import ops_in
from amdaie_flow.frontend.session import Session
from amdaie_flow.runtime import container
from amdaie_flow.runtime.dispatch import Dispatch
from amdaie_flow.runtime.linkage import Linkage

_FLOW, _HAL = "flow", "hal"


def finish(session: Session, dispatches: Sequence[Dispatch], plugin_payload: bytes | None) -> bytes:
    """With a `plugin_payload`, the module is for IREE's own tools."""
    module = session.module
    add_cpu_check(module)
    if plugin_payload is not None:
        call_plugin(module, dispatches, plugin_payload)
        return session.finish(_FLOW)
    add_fallbacks(module)
    has_state = any(map(is_state, ops_in(module.regions[0].blocks[0])))
    linkage = Linkage(tuple(parameters_in(module)), has_state)
    if has_state:
        session.run_phases(_FLOW, _HAL)
        add_settling(module)
    vmfb = session.finish(_HAL if has_state else _FLOW)
    return container.with_entries(vmfb, {container.LINKAGE: linkage.encode()})
