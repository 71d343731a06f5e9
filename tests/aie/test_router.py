"""Routes, judged by following each flow through the registers that they become."""

import random
from collections import defaultdict
from itertools import combinations

import pytest
from xdsl.dialects.builtin import ModuleOp

from amdaie_passes.aie.route_flows import RouteFlows
from amdaie_passes.aie.route_tokens import RouteTokens, token_flow
from amdaie_passes.aie.translate import configuration
from amdaie_passes.control.verify.routes import trace
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import DeviceOp, Endpoint, FlowOp, PacketFlowOp
from amdaie_passes.target import TARGETS, Direction, Tile, registers, switch, target_named
from amdaie_passes.target.switch import Terminal
from amdaie_passes.text import context, to_text, verify
from tests.aie.designs import registers_after

on_both_targets = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)


def route(target, circuits, packets=(), token_senders=()):
    """A port is (column, row, channel); a circuit (source, dests); a packet (id, source, dests)."""
    device = DeviceOp(target)

    def end(column, row, channel):
        return Endpoint.dma(device.tile_at(Tile(column, row)), channel)

    flows = [FlowOp(end(*source), end(*dest)) for source, dests in circuits for dest in dests]
    flows += [
        PacketFlowOp(n, end(*source), [end(*d) for d in dests]) for n, source, dests in packets
    ]
    flows += [token_flow(device, tile) for tile in token_senders]
    device.body.block.add_ops(flows)
    module = ModuleOp([device])
    RouteTokens().apply(context(), module)
    RouteFlows().apply(context(), module)
    verify(module)
    return device


def terminal(direction, column, row, channel):
    tile = Tile(column, row)
    return Terminal(tile, switch.dma_port(tile.kind, direction, channel))


def check(target, circuits, packets=()):
    words = registers_after(configuration(route(target, circuits, packets)))
    sharers = defaultdict(set)
    reached = defaultdict(set)
    for packet_id, source, dests in [*((None, *circuit) for circuit in circuits), *packets]:
        found = trace(target, words, terminal(Direction.MM2S, *source), packet_id)
        assert found.ends == {terminal(Direction.S2MM, *dest) for dest in dests}
        reached[source] |= found.ends
        for arbiter in found.arbiters:
            sharers[arbiter].add(source)
    return words, sharers, reached


def matmul_array(target):
    columns, rows = range(target.columns), range(2, 6)
    circuits = []
    for index, row in enumerate(rows):
        column = index * target.columns // 4
        circuits.append(((column, 0, 0), [(column, 1, 0)]))
        circuits.append(((column, 1, 0), [(c, row, 0) for c in columns]))
    for column in columns:
        circuits.append(((column, 0, 1), [(column, 1, 1)]))
        circuits.append(((column, 1, 1), [(column, row, 1) for row in rows]))
        circuits += [((column, row, 0), [(column, 1, row)]) for row in rows]
        circuits.append(((column, 1, 2), [(column, 0, 0)]))
    return circuits


def private_streams(target):
    cores = [(column, row) for column in range(target.columns) for row in range(2, 6)]
    circuits = [((0, 1, 4), [(*core, 1) for core in cores])]
    for column, row in cores:
        circuits.append(((column, 1, row - 2), [(column, row, 0)]))
        circuits.append(((column, row, 0), [(column, 1, row)]))
    for column in range(target.columns):
        circuits += [((column, 0, channel), [(column, 1, channel)]) for channel in range(2)]
        circuits.append(((column, 1, 5), [(column, 0, 0)]))
    return circuits


@on_both_targets
@pytest.mark.parametrize("design", [matmul_array, private_streams])
def test_whole_array_routes_in_any_order(target, design):
    circuits = design(target)
    for seed in range(3):
        random.Random(seed).shuffle(circuits)
        check(target, circuits)


def test_congestion_is_negotiated():
    """All streams want the channels down column 0; those from the right edge must go round."""
    sources = [(column, row, channel) for column in (0, 1) for row in (4, 5) for channel in (0, 1)]
    dests = [(0, 1, channel) for channel in range(6)] + [(0, 0, 0), (0, 0, 1)]
    check(target_named("npu1"), [(s, [d]) for s, d in zip(sources, dests, strict=True)])


def test_routing_is_deterministic():
    target = target_named("npu2")
    first, second = (to_text(route(target, matmul_array(target))) for _ in range(2))
    assert first == second


@pytest.mark.parametrize("row", [0, 1, 3])
def test_a_tile_reaches_its_own_other_channel(row):
    check(target_named("npu1"), [((1, row, 0), [(1, row, 1)])])


def test_too_many_streams_name_the_link():
    sources = [(column, row, 0) for column in range(4) for row in range(2, 6)]
    dests = [(column, 1, channel) for column in range(4) for channel in range(4)]
    circuits = [(s, [d]) for s, d in zip(sources, dests, strict=True)]
    with pytest.raises(OpError, match=r"the 4 free channels from tile \(\d, 2\) to tile \(\d, 1\)"):
        route(target_named("npu1"), [*circuits, ((0, 2, 1), [(0, 1, 4)])])


def ports(target):
    return [
        (*tile, n) for tile in target.all_tiles() for n in range(target.spec(tile).dma.channels)
    ]


@on_both_targets
@pytest.mark.parametrize("seed", range(10))
def test_random_circuits_and_packets(target, seed):
    rng = random.Random(seed)
    sources, dests = (rng.sample(ports(target), len(ports(target))) for _ in range(2))
    circuits = [
        (sources.pop(), [dests.pop() for _ in range(rng.randint(1, 3))])
        for _ in range(2 * target.columns)
    ]
    packets = []
    for _ in range(3):
        source, merged = sources.pop(), dests.pop()
        ids = rng.sample(range(switch.PACKET_IDS), 4)
        packets += [(ids[0], source, [merged, dests.pop()]), (ids[1], source, [dests.pop()])]
        packets += [(packet_id, sources.pop(), [merged]) for packet_id in ids[2:]]
    _, sharers, reached = check(target, circuits, packets)
    for group in sharers.values():
        assert all(reached[a] & reached[b] for a, b in combinations(group, 2))


@on_both_targets
def test_an_id_for_each_core_of_a_broadcast(target):
    """The third operand of `--connections packet`, on a full array."""
    circuits = [c for c in matmul_array(target) if c[0][1:] != (1, 1)]
    packets = []
    for column in range(target.columns):
        cores = [(column, row, 1) for row in range(2, 6)]
        packets.append((0, (column, 1, 1), cores))
        packets += [(1 + n, (column, 1, 1), [core]) for n, core in enumerate(cores)]
    _, sharers, _ = check(target, circuits, packets)
    assert all(len(group) == 1 for group in sharers.values())


def test_many_sources_merge_over_few_channels():
    cores = [(column, row, 0) for column in range(4) for row in range(2, 6)]
    check(target_named("npu1"), [], [(n, core, [(1, 1, 0)]) for n, core in enumerate(cores)])


def test_masks_leave_the_token_id_alone():
    target = target_named("npu1")
    words, _, _ = check(target, [], [(n, (0, 0, 0), [(0, 1, 0)]) for n in range(8, 15)])
    token = registers.controller_id(Tile(0, 0))
    assert not trace(target, words, terminal(Direction.MM2S, 0, 0, 0), token).arbiters


def test_every_tile_of_a_busy_column_sends_tokens():
    target = target_named("npu1")
    senders = [Tile(0, row) for row in range(1, 6)]
    circuits = [((0, row, 0), [(0, 1, row)]) for row in range(2, 6)] + [((0, 0, 0), [(0, 1, 0)])]
    words = registers_after(configuration(route(target, circuits, token_senders=senders)))
    for tile in (Tile(0, 0), *senders):
        source = Terminal(tile, switch.TOKEN_SOURCE)
        found = trace(target, words, source, registers.controller_id(tile))
        assert found.ends == {(Tile(0, 0), switch.TOKEN_SINK)}
