"""Turn each workgroup into an `aie.device`.

amdaie.buffer, lock, flow      ->    aie.buffer, aie.lock, aie.flow or aie.packet_flow
amdaie.connection                    a ring of aie.dma_bd at each end on a tile,
                                     an aie.shim_dma_allocation at the host's
amdaie.core                          aie.core, with the functions that it calls
amdaie.controlcode                   aie.runtime_sequence

Workgroups that were planned on different columns of one configuration share a device.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from amdaie_passes.aie.lowering.chains import End, PacketIds, chain, receivers
from amdaie_passes.aie.lowering.channel_reprogramming import ChannelReprogramming
from amdaie_passes.aie.lowering.sequence import lower_control_code
from amdaie_passes.aie.router.ids import ANY_ID
from amdaie_passes.building import Writer, type_of
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects import aie, amdaie
from amdaie_passes.dialects.amdaie import tile_of
from amdaie_passes.dialects.amdaie.queries import channel_reuse_of, interleaves_of, tiles_of
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import Importer, made_by, ops_in, users
from amdaie_passes.settings import CONFIGURATION
from amdaie_passes.target import Direction, Tile, TileKind
from amdaie_passes.unhandled_ops import check_no_unhandled_ops

_LOWERED = (
    amdaie.WorkgroupOp
    | amdaie.BufferOp
    | amdaie.LockOp
    | amdaie.ChannelOp
    | amdaie.FlowOp
    | amdaie.ConnectionOp
    | amdaie.PlaceholderOp
    | amdaie.NpuCircularDmaCopyOp
    | amdaie.CascadeFlowOp
    | amdaie.InterleaveOp
    | amdaie.PacketOp
    | amdaie.ReuseChannelOp
)

_ACTIONS = {
    amdaie.LockAction.ACQUIRE: aie.LockAction.ACQUIRE_EQUAL,
    amdaie.LockAction.ACQUIRE_AT_LEAST: aie.LockAction.ACQUIRE,
    amdaie.LockAction.RELEASE: aie.LockAction.RELEASE,
}


class LowerToAie(ModulePass):
    name = "iree-amdaie-lower-to-aie"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if ops_in(op, aie.DeviceOp):
            return
        target_of(op)
        functions = {each.sym_name.data: each for each in op.ops if isinstance(each, func.FuncOp)}
        devices: dict[Attribute | None, aie.DeviceOp] = {}
        for kernel in functions.values():
            if kernel.sym_visibility != StringAttr("private"):
                device = _Lowering(kernel, functions).device()
                name = kernel.attributes.get(CONFIGURATION)
                if name not in devices or not _join(devices[name], device):
                    Rewriter.insert_op(device, InsertPoint.before(kernel))
                if name is not None:
                    devices.setdefault(name, device)
        for function in functions.values():
            Rewriter.erase_op(function)


def _join(device: aie.DeviceOp, other: aie.DeviceOp) -> bool:
    """Move everything from `other` into `device`, unless they have a column in common."""
    ours, theirs = ({op.position.column for op in x.ops_of(aie.TileOp)} for x in (device, other))
    if ours & theirs:
        return False
    defined = {function.sym_name for function in device.ops_of(func.FuncOp)}
    for op in list(other.body.ops):
        if not (isinstance(op, func.FuncOp) and op.sym_name in defined):
            device.body.block.add_op(other.body.block.detach_op(op))
    return True


class _Lowering:
    def __init__(self, kernel: func.FuncOp, functions: Mapping[str, func.FuncOp]) -> None:
        self._kernel, self._functions = kernel, functions
        self._device = aie.DeviceOp(target_of(kernel), name=kernel.sym_name.data)
        self._device.location = kernel.location
        self._tiles: dict[Tile, aie.TileOp] = {}
        self._lowered: dict[SSAValue, SSAValue] = {}
        self._tasks: dict[Tile, list[aie.DmaTask]] = defaultdict(list)
        self._shim_channels: dict[SSAValue, str] = {}

    def device(self) -> aie.DeviceOp:
        workgroups = ops_in(self._kernel, amdaie.WorkgroupOp)
        if len(workgroups) > 1:
            raise OpError(workgroups[1], "a function holds one workgroup")
        if workgroups:
            check_no_unhandled_ops(self._kernel, _LOWERED)
            self._lower(workgroups[0])
        elif ops := list(self._kernel.body.ops)[:-1]:
            problem = "is neither part of a kernel that can be distributed nor a workgroup"
            raise OpError(ops[0], problem)
        return self._device

    def _lower(self, workgroup: amdaie.WorkgroupOp) -> None:
        self._resources()
        for connection in ops_in(workgroup, amdaie.ConnectionOp):
            self._connection(connection)
        for cascade in ops_in(workgroup, amdaie.CascadeFlowOp):
            source, target = (self._tiles[tile_of(tile)] for tile in cascade.operands)
            self._add(aie.CascadeFlowOp.build(operands=[source, target]), cascade)
        for tile in sorted(self._tasks):
            self._add(aie.DmaProgramOp.of(self._tiles[tile], self._tasks[tile]), workgroup)
        calls, copied = list(ops_in(workgroup, func.CallOp)), set()
        for call in calls:
            if (name := call.callee.string_value()) not in self._functions:
                raise OpError(call, f"there is no function @{name}")
            if name not in copied:
                copied.add(name)
                calls += ops_in(function := self._functions[name], func.CallOp)
                self._add(function.clone(), function)
        for core in workgroup.cores:
            self._core(core)
        for code in workgroup.control_codes:
            ChannelReprogramming(self._tiles, self._lowered).write_steps(code)
            self._add(
                lower_control_code(code, self._kernel, self._lowered, self._shim_channels), code
            )

    def _add(self, op: Operation, origin: Operation) -> None:
        op.location = origin.location
        self._device.body.block.add_op(op)

    def _resources(self) -> None:
        tiles = {tile_of(op.result): op for op in ops_in(self._kernel, amdaie.TileOp)}
        for position in sorted(tiles):
            self._tiles[position] = aie.TileOp(position)
            self._add(self._tiles[position], tiles[position])
        buffers: Counter[Tile] = Counter()
        for op in self._kernel.walk():
            lowered: aie.BufferOp | aie.LockOp
            if isinstance(op, amdaie.BufferOp):
                position = tile_of(op.tile)
                name = f"buffer{buffers[position]}_{position.column}_{position.row}"
                buffers[position] += 1
                lowered = aie.BufferOp(self._tiles[position], type_of(op.result), name)
                lowered.address = op.address
                lowered.mem_bank = (
                    None if op.mem_bank is None else aie.int32(op.mem_bank.value.data)
                )
            elif isinstance(op, amdaie.LockOp):
                initial = op.initial.value.data if op.initial else 0
                tile = self._tiles[tile_of(op.tile)]
                lowered = aie.LockOp(tile, initial, lock_id=op.number.value.data)
            else:
                continue
            lowered.result.name_hint = op.result.name_hint
            self._lowered[op.result] = lowered.result
            self._add(lowered, op)

    def _connection(self, connection: amdaie.ConnectionOp) -> None:
        if connection.flow is None or len(connection.source_channels) != 1:
            raise OpError(connection, "needs a flow and its channels; run amdaie-assign-channels")
        if channel_reuse_of(connection.result):
            return
        if not connection.target_channels:
            raise OpError(connection, "needs a channel at its target")
        flow = made_by(connection.flow, amdaie.FlowOp, connection)
        if flow.keeps_header:
            raise OpError(flow, "a connection's objects have no room for packet headers")
        packet_ids = _packet_ids(connection) if flow.is_packet_flow.value.data else {}
        sending, arriving = End(connection, Direction.MM2S), End(connection, Direction.S2MM)
        source = self._end(sending, connection.source_channels[0], packet_ids)
        targets = [self._end(arriving, channel, {}) for channel in connection.target_channels]
        for tiles, packet_id in packet_ids.items():
            ends = [target for target in targets if target.tile.position in tiles]
            packets = aie.PacketFlowOp(packet_id, source, ends)
            packets.attributes[ANY_ID] = UnitAttr()
            self._add(packets, flow)
        for target in () if packet_ids else targets:
            self._add(aie.FlowOp(source, target), flow)

    def _end(self, end: End, channel: SSAValue, packet_ids: PacketIds) -> aie.Endpoint:
        op = made_by(channel, amdaie.ChannelOp, end.connection)
        position, number = tile_of(op.tile), op.number.value.data
        if not op.is_dma:
            raise OpError(op, "a connection's channels are those of DMAs")
        if op.direction.data.value != end.direction.name:
            raise OpError(op, f"this end of the connection needs an {end.direction.name} channel")
        if position.kind is TileKind.CORE and users(end.connection.result, amdaie.ReuseChannelOp):
            pass  # The control code gives it its tasks.
        elif position.kind is not TileKind.SHIM:
            bds = list(chain(end, position, self._lowered, packet_ids))
            self._tasks[position].append(aie.DmaTask(end.direction, number, bds))
        elif packet_ids:
            raise OpError(end.connection, "a connection from the host is a circuit")
        else:
            side = "in" if end.direction is Direction.MM2S else "out"
            name = self._shim_channels[channel] = f"{side}{number}_{position.column}"
            self._add(
                aie.ShimDmaAllocationOp(name, self._tiles[position], end.direction, number), op
            )
        return aie.Endpoint.dma(self._tiles[position], number)

    def _core(self, core: amdaie.CoreOp) -> None:
        body = Block()
        importer = Importer(Writer(body), outside=self._lowered.get)
        for op in list(core.body.ops)[:-1]:
            importer.copy(op)
        for op in list(body.walk()):
            if isinstance(op, amdaie.UseLockOp):
                action = _ACTIONS[op.action.data]
                Rewriter.replace_op(op, aie.UseLockOp(op.lock, action, op.amount.value.data))
            elif op.dialect_name() == "amdaie":
                raise OpError(op, f"{op.name} is still in a core; run the allocate stage")
        ops = [body.detach_op(op) for op in list(body.ops)]
        lowered = aie.CoreOp(self._tiles[tile_of(core.tile)], ops)
        if isinstance(core.stack_size, IntegerAttr):
            lowered.stack_size = core.stack_size
        if core.link_with is not None:
            lowered.attributes["link_with"] = core.link_with
        self._add(lowered, core)


def _packet_ids(connection: amdaie.ConnectionOp) -> PacketIds:
    """Numbers that tie the sender's BDs to its flows, until the router chooses the ids."""
    everyone = receivers(tiles_of(connection.target))
    interleaves = (
        op for op in interleaves_of(connection.source) if op.carrier is connection.result
    )
    groups = []
    for packet in (packet for op in interleaves for packet in op.packets):
        groups.append(receivers(packet.tiles))
        if not groups[-1] <= everyone:
            raise OpError(packet, "goes to a tile that its carrier does not reach")
    return {group: number for number, group in enumerate(dict.fromkeys([*groups, everyone]))}
