"""This names every pass in the pipeline's order, and imports neither them nor xDSL."""

from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from xdsl.passes import ModulePass


class Entry(NamedTuple):
    name: str
    path: str
    """The class is at `module:Class`. A module that starts with a dot lies in this package."""
    summary: str

    def load(self) -> "type[ModulePass]":
        found: type[ModulePass] = resolve_name(
            f"{__package__}{self.path}" if self.path.startswith(".") else self.path
        )
        return found


STAGES: Mapping[str, Sequence[Entry]] = {
    "distribute": (
        Entry(
            "amdaie-plan-decode",
            ".kernels.decode.plan:PlanDecode",
            "Put the kernels that work on one token on one wiring.",
        ),
        Entry(
            "amdaie-plan",
            ".distribute.plan:PlanKernels",
            "Choose each kernel's tiles and cores, and which kernels share a configuration.",
        ),
        Entry(
            "amdaie-distribute",
            ".distribute.distribute:DistributeKernels",
            "Tile each kernel by its plan, and give every core its share.",
        ),
    ),
    "connect": (
        Entry(
            "iree-amdaie-split-logical-objectfifos-for-connection-reuse",
            ".connect.split_for_reuse:SplitForReuse",
            "Give each slice of a core's third and later inputs an L2 fifo of its own.",
        ),
        Entry(
            "iree-amdaie-split-logical-objectfifos",
            ".connect.split_objectfifos:SplitObjectFifos",
            "Split each L2 fifo between the columns.",
        ),
        Entry(
            "amdaie-send-packets",
            ".connect.send_packets:SendPackets",
            "Interleave extra operands, as packets for their cores, with a carrier's objects.",
        ),
        Entry(
            "amdaie-reprogram",
            ".connect.reprogram:Reprogram",
            "Send extra operands straight to the cores, over channels that an input has done with.",
        ),
        Entry(
            "iree-amdaie-combine-logical-objectfifos-for-connection-reuse",
            ".connect.combine:CombineObjectFifos",
            "Combine logical objectfifos, so that no core has more inputs than channels.",
        ),
        Entry(
            "amdaie-place-objectfifos",
            ".connect.place:PlaceObjectFifos",
            "Place each logical objectfifo of level 2 on a memory tile.",
        ),
        Entry(
            "amdaie-insert-placeholders",
            ".connect.placeholders:InsertPlaceholders",
            "Turn copies to and from the host into transfers over connections to placeholders.",
        ),
        Entry(
            "amdaie-create-workgroup",
            ".connect.create_workgroup:CreateWorkgroup",
            "Gather connections, persistent cores and control code into a workgroup.",
        ),
        Entry(
            "iree-amdaie-flatten-logicalobjectfifo",
            ".connect.flatten:FlattenObjectFifos",
            "Make objects one-dimensional, so that tiles of different shapes can share a fifo.",
        ),
        Entry(
            "amdaie-share-configurations",
            ".connect.share_configurations:ShareConfigurations",
            "Let kernels with the same connections run on one configuration of the array.",
        ),
    ),
    "allocate": (
        Entry(
            "amdaie-assign-channels",
            ".allocate.assign_channels:AssignChannels",
            "Assign DMA channels and flows to connections.",
        ),
        Entry(
            "iree-amdaie-access-to-acquire-release",
            ".allocate.acquire_release:AccessToAcquireRelease",
            "Have each core acquire and release the objects that it reads or writes.",
        ),
        Entry(
            "amdaie-legalize-dma",
            ".allocate.legalize_dma:LegalizeDma",
            "Fit the tiles' access patterns to their buffer descriptors.",
        ),
        Entry(
            "amdaie-assign-buffers",
            ".allocate.assign_buffers:AssignBuffers",
            "Assign buffers and locks to logical objectfifos.",
        ),
        Entry(
            "amdaie-assign-rtp-buffers",
            ".allocate.assign_rtp_buffers:AssignRtpBuffers",
            "Give each core a buffer and a lock for its run-time parameters.",
        ),
        Entry(
            "amdaie-lower-barriers",
            ".allocate.lower_barriers:LowerBarriers",
            "Lower barriers to locks that neighbouring cores set for each other.",
        ),
        Entry(
            "amdaie-acquire-release-to-locks",
            ".allocate.use_locks:UseLocks",
            "Lower acquires and releases to locks and buffers.",
        ),
    ),
    "aie": (
        Entry(
            "iree-amdaie-lower-to-aie",
            ".aie.lower_to_aie:LowerToAie",
            "Lower allocated workgroups to the aie dialect.",
        ),
        Entry(
            "amdaie-restore-functions",
            ".aie.export:RestoreFunctions",
            "Give the functions in an exported aie.mlir their bodies back.",
        ),
        Entry(
            "aie-check-tiles",
            ".aie.check_tiles:CheckTiles",
            "Refuse tiles that the array does not have, before any pass asks about them.",
        ),
        Entry(
            "aie-assign-lock-ids",
            ".aie.assign_lock_ids:AssignLockIds",
            "Give each lock the lowest free id of its tile.",
        ),
        Entry(
            "aie-assign-bd-ids",
            ".aie.assign_bd_ids:AssignBdIds",
            "Give each BD an id from the pool of its channel.",
        ),
        Entry(
            "aie-assign-buffer-addresses",
            ".aie.assign_buffer_addresses:AssignBufferAddresses",
            "Place each tile's buffers after its stack, in different banks where there is room.",
        ),
        Entry(
            "aie-check-memory",
            ".aie.check_memory:CheckMemory",
            "Refuse buffers that overlap each other, the stack or the end of memory.",
        ),
        Entry(
            "aie-lower-cascade-flows",
            ".aie.lower_cascade_flows:LowerCascadeFlows",
            "Turn cascade flows into each core's input and output sides.",
        ),
        Entry(
            "aie-route-tokens",
            ".aie.route_tokens:RouteTokens",
            "Give each tile that sends completion tokens an id, and a flow to the firmware.",
        ),
        Entry(
            "aie-route-flows",
            ".aie.route_flows:RouteFlows",
            "Route circuits and packet flows through the switches.",
        ),
        Entry(
            "aie-lower-sequence",
            ".aie.lower_sequence:LowerSequence",
            "Turn a runtime sequence's transfers and waits into firmware instructions.",
        ),
        Entry(
            "aie-verify-hazards",
            ".aie.verify_hazards:VerifyHazards",
            "Check configurations, and sequences that are lists of instructions, for hazards.",
        ),
    ),
}

_ON_REQUEST = (
    Entry(
        "amdaie-expand-control-code",
        ".aie.expand_sequence:ExpandSequences",
        "Write static control code out as aiex.npu instructions.",
    ),
    Entry(
        "canonicalize",
        "xdsl.transforms.canonicalize:CanonicalizePass",
        "Fold constants and simplify ops.",
    ),
    Entry(
        "cse",
        "xdsl.transforms.common_subexpression_elimination:CommonSubexpressionElimination",
        "Merge equal ops that have no side effects.",
    ),
)

PASSES = {entry.name: entry for entries in (*STAGES.values(), _ON_REQUEST) for entry in entries}

RENAMED_PASSES: Mapping[str, Sequence[str]] = {
    "amdaie-plan-matmul": ["amdaie-plan"],
    "amdaie-plan-attention": ["amdaie-plan"],
    "amdaie-distribute-matmul": ["amdaie-plan", "amdaie-distribute"],
    "amdaie-distribute-attention": ["amdaie-plan", "amdaie-distribute"],
    "amdaie-distribute-paged-attention": ["amdaie-plan", "amdaie-distribute"],
    "amdaie-assign-mailboxes": ["amdaie-assign-rtp-buffers"],
}
"""A released name still works as a flag, and runs the passes that do its work now."""
