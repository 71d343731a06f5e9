"""The passes from a device with flows and unnumbered resources to one that can be translated."""

from amdaie_passes.aie.assign_bd_ids import AssignBdIds
from amdaie_passes.aie.assign_buffer_addresses import AssignBufferAddresses
from amdaie_passes.aie.assign_lock_ids import AssignLockIds
from amdaie_passes.aie.check_memory import CheckMemory
from amdaie_passes.aie.check_tiles import CheckTiles
from amdaie_passes.aie.lower_cascade_flows import LowerCascadeFlows
from amdaie_passes.aie.lower_sequence import LowerSequence
from amdaie_passes.aie.route_flows import RouteFlows
from amdaie_passes.aie.route_tokens import RouteTokens
from amdaie_passes.aie.verify_hazards import VerifyHazards

PASSES = (
    CheckTiles,
    AssignLockIds,
    AssignBdIds,
    AssignBufferAddresses,
    CheckMemory,
    LowerCascadeFlows,
    RouteTokens,
    RouteFlows,
    LowerSequence,
    VerifyHazards,
)
