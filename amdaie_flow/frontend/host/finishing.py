"""Compiles the host module from IREE's phase `flow` to a .vmfb."""

from collections.abc import Sequence

from amdaie_flow.frontend.corrections.pipeline import Stage, correct
from amdaie_flow.frontend.fallbacks import add_fallbacks
from amdaie_flow.frontend.host.chains import form_chains
from amdaie_flow.frontend.host.cpu_check import add_cpu_check
from amdaie_flow.frontend.host.globals import Globals
from amdaie_flow.frontend.host.joining import hide_joins
from amdaie_flow.frontend.host.settling import add_settling, is_state
from amdaie_flow.frontend.host.threads import wants_threads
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
    hide_joins(module)
    if plugin_payload is not None:
        correct(module, Stage.FLOW)
        call_plugin(module, dispatches, plugin_payload)
        add_cpu_check(module)
        return session.finish(_FLOW)
    parameters, variables = tuple(parameters_in(module)), Globals(module)
    chains = tuple(form_chains(module, dispatches, variables))
    constants, states, archive = variables.extract()
    correct(module, Stage.FLOW)  # It relies on the order of ops, which forming chains changes.
    is_threaded = wants_threads(module, dispatches)
    add_fallbacks(module)
    add_cpu_check(module)
    has_state = any(map(is_state, ops_in(module.regions[0].blocks[0])))
    if has_state:
        session.run_phases(_FLOW, _HAL)
        add_settling(module)
    vmfb = session.finish(_HAL if has_state else _FLOW)
    entries = {} if archive is None else {container.CONSTANTS: archive}
    linkage = Linkage(parameters, has_state, chains, constants, states, is_threaded)
    return container.with_entries(vmfb, entries | {container.LINKAGE: linkage.encode()})
