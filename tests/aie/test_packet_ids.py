"""The router's choice of ids, for flows that leave it one."""

import pytest

from amdaie_passes.aie.translate import configuration
from amdaie_passes.control.verify.routes import trace
from amdaie_passes.dialects.aie import DmaBdOp
from amdaie_passes.editing import ops_in
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile
from amdaie_passes.target.switch import Bundle, Port, Terminal
from tests.aie.designs import device_of, lowered, registers_after

DMA = Port(Bundle.DMA, 0)
# One for each core of a row, then a broadcast. Numbered so, the flows that go on east take 3 rules.
GROUPS = [*([column] for column in range(6)), range(6)]


def design(attributes):
    flows, bds = [], []
    for number, columns in enumerate(GROUPS):
        dests = " ".join(f"aie.packet_dest<%core{column}, DMA : 0>" for column in columns)
        flows.append(
            f"aie.packet_flow({number}) {{ aie.packet_source<%memory, DMA : 0> {dests} }}"
            f" {attributes}"
        )
        bds.append(
            f"^bd{number}: aie.dma_bd(%data : memref<16xi32>, 0, 16)"
            f" {{packet = #aie.packet_info<pkt_type = 0, pkt_id = {number}>}}"
            f" aie.next_bd ^bd{(number + 1) % len(GROUPS)}"
        )
    return f"""
      aie.device(npu2) {{
        %memory = aie.tile(0, 1)
        {" ".join(f"%core{column} = aie.tile({column}, 2)" for column in range(6))}
        %data = aie.buffer(%memory) : memref<16xi32>
        {" ".join(flows)}
        aie.memtile_dma(%memory) {{
          aie.dma_start(MM2S, 0, ^bd0, ^end)
          {" ".join(bds)}
          ^end: aie.end
        }}
      }}"""


def test_fixed_ids_can_need_more_rules_than_an_input_has():
    with pytest.raises(Error, match="needs 5 rules"):
        lowered(design(""))


def test_the_router_finds_ids_that_fit_and_each_bd_still_reaches_its_cores():
    device = device_of(lowered(design("{amdaie.any_id}")))
    words = registers_after(configuration(device))
    for bd, columns in zip(ops_in(device, DmaBdOp), GROUPS, strict=True):
        route = trace(device.target, words, Terminal(Tile(0, 1), DMA), bd.packet.packet_id)
        assert route.ends == {Terminal(Tile(column, 2), DMA) for column in columns}
