"""The verifier's proof that a circuit is empty before the instruction stream switches it."""

import pytest

from amdaie_passes.aie.translate import configuration, instructions
from amdaie_passes.control.verify import Rule, Verifier
from tests.aie.designs import device_of, lowered, sequence_of

SEND = """
  aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, {words}][0, 0, 0, 1])
    {{id = 0 : i64, metadata = @in, issue_token = true}} : memref<64xi32>
  aiex.npu.dma_wait {{symbol = @in}}"""
TURN = "amdaie.npu.reroute(%shim, %low) channels [0, 0] amdaie.npu.reroute(%shim) channels [0]"


def receive(core, objects):
    return f"""
      %{core}_task = aiex.dma_configure_task(%{core}, S2MM, 0) {{
        aie.dma_bd(%{core}_buffer : memref<16xi32>, 0, 16)
        aie.end
      }} {{issue_token = true, repeat_count = {objects - 1} : i32}}
      aiex.dma_start_task(%{core}_task)"""


def reroute_hazards(words, awaited, full=0):
    """A shim sends objects through a memory tile's ring to two cores, each of which takes two."""
    waits = " ".join(f"aiex.dma_await_task(%{core}_task)" for core in awaited)
    module = lowered(f"""
      aie.device(npu1) {{
        %shim = aie.tile(0, 0)
        %memory = aie.tile(0, 1)
        %low = aie.tile(0, 2)
        %high = aie.tile(0, 3)
        %staged = aie.buffer(%memory) : memref<16xi32>
        %low_buffer = aie.buffer(%low) : memref<16xi32>
        %high_buffer = aie.buffer(%high) : memref<16xi32>
        %free = aie.lock(%memory) {{init = {1 - full} : i32}}
        %full = aie.lock(%memory) {{init = {full} : i32}}
        aie.flow(%shim, DMA : 0, %memory, DMA : 0)
        aie.flow(%memory, DMA : 0, %low, DMA : 0)
        aie.flow(%memory, DMA : 0, %high, DMA : 0)
        aie.shim_dma_allocation @in(%shim, MM2S, 0)
        aie.memtile_dma(%memory) {{
          aie.dma_start(S2MM, 0, ^fill, ^next)
        ^fill:
          aie.use_lock(%free, AcquireGreaterEqual, 1)
          aie.dma_bd(%staged : memref<16xi32>, 0, 16)
          aie.use_lock(%full, Release, 1)
          aie.next_bd ^fill
        ^next:
          aie.dma_start(MM2S, 0, ^drain, ^end)
        ^drain:
          aie.use_lock(%full, AcquireGreaterEqual, 1)
          aie.dma_bd(%staged : memref<16xi32>, 0, 16)
          aie.use_lock(%free, Release, 1)
          aie.next_bd ^drain
        ^end:
          aie.end
        }}
        aie.runtime_sequence(%x: memref<64xi32>) {{
          {receive("low", 2)} {receive("high", 2)} {SEND.format(words=words)} {waits} {TURN}
        }}
      }}""")
    device = device_of(module)
    verifier = Verifier(device.target, configuration(device))
    hazards = verifier.hazards(instructions(sequence_of(module)))
    return [hazard.message for hazard in hazards if hazard.rule is Rule.REROUTE]


def test_the_receivers_tokens_prove_the_circuit_empty():
    assert reroute_hazards(32, ["low", "high"]) == []


@pytest.mark.filterwarnings("ignore::amdaie_passes.aie.verify_hazards.UnprovedWarning")
@pytest.mark.parametrize(
    "planted",
    [
        {"words": 32, "awaited": []},
        {"words": 32, "awaited": ["low"]},
        {"words": 48, "awaited": ["low", "high"]},
        {"words": 32, "awaited": ["low", "high"], "full": 1},
    ],
    ids=["only the sender's token", "one receiver's", "an object too many", "one left in the ring"],
)
def test_words_that_no_token_accounts_for_are_a_hazard(planted):
    assert any("may be under way" in message for message in reroute_hazards(**planted))
