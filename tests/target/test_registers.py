import pytest

from amdaie_flow import Error
from amdaie_passes.target import Direction, Tile, TileKind, registers, switch
from amdaie_passes.target.switch import Bundle, PacketHeader, PacketMaster, PacketRule, Port


def test_addresses():
    assert registers.bd_address(Tile(1, 1), 24) == 0x021A_0300
    assert registers.lock_address(Tile(0, 3), 2) == 0x0031_F020
    assert registers.channel_queue_address(Tile(2, 0), Direction.MM2S, 1) == 0x0401_D21C
    assert registers.locate(0x0E53_2000) == (Tile(7, 5), registers.CORE_CONTROL)


def test_a_memory_tile_task_keeps_six_bits_of_its_bd():
    task = registers.Task(bd=47, runs=256, issues_token=True)
    assert task.encode(TileKind.MEMORY) == 0x80FF_002F
    assert registers.Task.decode(0x80FF_002F, TileKind.MEMORY) == task
    with pytest.raises(Error, match="first BD is 47"):
        task.encode(TileKind.SHIM)


def test_windows():
    assert registers.core_window(Tile(1, 3), Tile(0, 3))[2:] == (0x50000, 16)
    assert registers.core_window(Tile(1, 3), Tile(2, 3)) is None
    assert registers.core_window(Tile(1, 2), Tile(1, 1)) is None
    assert registers.dma_window(Tile(1, 1), Tile(1, 1))[2:] == (0x80000, 64)
    assert registers.dma_window(Tile(1, 2), Tile(0, 2)) is None


def test_the_route_of_a_shims_tokens():
    shim = Tile(0, 0)
    master = PacketMaster(arbiter=5, select_mask=0b1000)
    rule = PacketRule(registers.controller_id(shim), mask=31, arbiter=5, select=3)
    assert (switch.master_address(shim, switch.TOKEN_SINK), master.encode()) == (
        0x3F008,
        0xC0000045,
    )
    assert (switch.slot_address(shim, switch.TOKEN_SOURCE, 0), rule.encode()) == (
        0x3F200,
        0xF1F0135,
    )
    assert switch.decode_master(master.encode()) == master
    assert PacketRule.decode(rule.encode()) == rule


@pytest.mark.parametrize("id", [0, 1, 30])
def test_packet_headers_have_odd_parity(id):
    header = PacketHeader(id, 3, Tile(7, 5))
    assert header.encode().bit_count() % 2 == 1
    assert PacketHeader.decode(header.encode()) == header


@pytest.mark.parametrize(
    ("kind", "slave", "master", "is_legal"),
    [
        ("memory", "North 2", "South 2", True),
        ("memory", "North 2", "South 1", False),
        ("memory", "DMA 4", "South 1", True),
        ("memory", "DMA 0", "East 0", False),
        ("memory", "TileControl 0", "DMA 4", False),
        ("core", "North 2", "South 1", True),
        ("core", "West 2", "West 1", False),
        ("core", "Core 0", "Core 0", False),
        ("core", "TileControl 0", "DMA 0", False),
        ("shim", "South 3", "South 2", True),
        ("shim", "North 1", "North 0", False),
    ],
)
def test_legal_connections(kind, slave, master, is_legal):
    ports = (Port(Bundle(name), int(channel)) for name, channel in map(str.split, (slave, master)))
    assert switch.can_connect(TileKind(kind), *ports) == is_legal
