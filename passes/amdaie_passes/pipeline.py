"""The whole way from kernels in linalg to routed devices."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.aie.assign_bd_ids import AssignBdIds
from amdaie_passes.aie.assign_buffer_addresses import AssignBufferAddresses
from amdaie_passes.aie.assign_lock_ids import AssignLockIds
from amdaie_passes.aie.check_memory import CheckMemory
from amdaie_passes.aie.check_tiles import CheckTiles
from amdaie_passes.aie.export import RestoreFunctions
from amdaie_passes.aie.lower_cascade_flows import LowerCascadeFlows
from amdaie_passes.aie.lower_sequence import LowerSequence
from amdaie_passes.aie.lower_to_aie import LowerToAie
from amdaie_passes.aie.route_flows import RouteFlows
from amdaie_passes.aie.route_tokens import RouteTokens
from amdaie_passes.aie.verify_hazards import VerifyHazards
from amdaie_passes.allocate.acquire_release import AccessToAcquireRelease
from amdaie_passes.allocate.assign_buffers import AssignBuffers
from amdaie_passes.allocate.assign_channels import AssignChannels
from amdaie_passes.allocate.assign_mailboxes import AssignMailboxes
from amdaie_passes.allocate.legalize_dma import LegalizeDma
from amdaie_passes.allocate.use_locks import UseLocks
from amdaie_passes.connect.combine import CombineObjectFifos
from amdaie_passes.connect.create_workgroup import CreateWorkgroup
from amdaie_passes.connect.flatten import FlattenObjectFifos
from amdaie_passes.connect.place import PlaceObjectFifos
from amdaie_passes.connect.placeholders import InsertPlaceholders
from amdaie_passes.connect.reprogram import Reprogram
from amdaie_passes.connect.send_packets import SendPackets
from amdaie_passes.connect.share_configurations import ShareConfigurations
from amdaie_passes.connect.split_for_reuse import SplitForReuse
from amdaie_passes.connect.split_objectfifos import SplitObjectFifos
from amdaie_passes.dialects import aie, amdaie
from amdaie_passes.distribute.distribute_attention import DistributeAttention
from amdaie_passes.distribute.distribute_matmul import DistributeMatmul
from amdaie_passes.distribute.distribute_paged_attention import DistributePagedAttention
from amdaie_passes.distribute.plan_attention import PlanAttention
from amdaie_passes.distribute.plan_matmul import PlanMatmul
from amdaie_passes.runner import AfterPass, run_passes

STAGES: Mapping[str, Sequence[type[ModulePass]]] = {
    "distribute": (
        PlanMatmul,
        PlanAttention,
        DistributeMatmul,
        DistributeAttention,
        DistributePagedAttention,
    ),
    "connect": (
        SplitForReuse,
        SplitObjectFifos,
        SendPackets,
        Reprogram,
        CombineObjectFifos,
        PlaceObjectFifos,
        InsertPlaceholders,
        CreateWorkgroup,
        ShareConfigurations,
        FlattenObjectFifos,
    ),
    "allocate": (
        AssignChannels,
        AccessToAcquireRelease,
        LegalizeDma,
        AssignBuffers,
        AssignMailboxes,
        UseLocks,
    ),
    "aie": (
        LowerToAie,
        RestoreFunctions,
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
    ),
}

# The latest stage first, each with an op that shows that the IR has got that far.
_SIGNS = {
    "aie": aie.DeviceOp,
    "allocate": amdaie.FromBuffersOp,
    "connect": amdaie.WorkgroupOp,
    "distribute": amdaie.DmaCopyOp,
}


def stage_of(module: ModuleOp) -> str:
    kinds = {type(op) for op in module.walk()}
    return next((stage for stage, sign in _SIGNS.items() if sign in kinds), "dispatch")


def run(module: ModuleOp, until: str = "aie", after_pass: AfterPass | None = None) -> None:
    """Go on from wherever `module` is.

    Hand-written IR may be halfway through its stage, so that stage runs again. Passes leave alone
    what is done already.
    """
    names, reached = list(STAGES), stage_of(module)
    stages = names[names.index(reached) if reached in names else 0 : names.index(until) + 1]
    passes = (each() for stage in stages for each in STAGES[stage])
    run_passes(module, passes, after_pass, verify_each=False)
