"""Submissions with changes of configuration, on the emulator and on the stand-in pyxrt."""

import itertools
import random
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from amdaie_flow.binary import pdi, txn
from amdaie_flow.emulator import Emulator, HardwareFault
from amdaie_flow.runtime.device import Part
from amdaie_flow.runtime.emulated import EmulatedDevice, Emulation
from amdaie_flow.runtime.executable import Configuration
from amdaie_flow.runtime.xrt import XrtDevice
from amdaie_passes.control.instructions import BlockWrite, Write
from amdaie_passes.target import registers, switch, target_named
from amdaie_passes.target.timing import timing_of
from tests.codegen import stand_in_peano
from tests.emulator import designs as d
from tests.emulator.designs import CORE, MEMORY, counting
from tests.runtime.stand_in_pyxrt import Driver

NPU1, NPU2 = target_named("npu1"), target_named("npu2")
WORDS = 32


def on_core(target, operation):
    program = d.core_program(f"{d.TAKE_INPUT} %y = {operation} <16 x i32> %x, %x {d.GIVE_OUTPUT}")
    ir = program.ir.replace("llvm.aie2.", f"llvm.{target.isa}.").replace("align 32", "align 64")
    return Configuration(pdi.encode(d.ONE_CORE), {CORE: type(program)(ir, program.symbols, 1024)})


def designs(target):
    """They share routes, BDs and locks, and each pairs with what it computes."""
    return [
        (on_core(target, "add"), lambda x: x + x),
        (on_core(target, "xor"), lambda x: x ^ x),
        (Configuration(pdi.encode(d.loopback(8)), {}), lambda x: x),
        (Configuration(pdi.encode(d.loopback(8, CORE)), {}), lambda x: x),
    ]


def part(target, configuration, step=0, extra=()):
    """Reads row `step` of buffer 0, and writes that row of buffer 1."""
    at = 4 * WORDS * step
    stream = [*d.read(0, WORDS, offset=at), *d.write(1, WORDS, offset=at), *d.wait(), *extra]
    return Part(configuration, txn.encode(stream, target))


def check(device, target, chosen):
    source = counting(WORDS * len(chosen)).reshape(-1, WORDS)
    result = np.full_like(source, -1)
    parts = [part(target, configuration, step) for step, (configuration, _) in enumerate(chosen)]
    outcome = device.submit(parts, [source, result])
    assert_array_equal(result, [f(row) for (_, f), row in zip(chosen, source, strict=True)])
    return outcome


def emulated(target, seed=0, shared=True):
    configurations = [configuration for configuration, _ in designs(target)] if shared else ()
    return EmulatedDevice(target, Emulation(seed), configurations)


@pytest.mark.parametrize("seed", range(3))
def test_npu2_changes_from_any_configuration_to_any_other_in_one_run(seed):
    chosen = [each for pair in itertools.permutations(designs(NPU2), 2) for each in pair]
    outcome = check(emulated(NPU2, seed), NPU2, chosen)
    timing = timing_of(NPU2)
    assert (outcome.submissions, outcome.launch_cycles) == (1, timing.launch_cycles)
    assert 0 < outcome.configuration_cycles < len(chosen) * timing.pdi_load_cycles(0)
    assert [each.ddr_bytes for each in outcome.counters] == [8 * WORDS] * len(chosen)


def test_npu1_runs_each_configuration_from_its_own_pdi():
    add, _, relay, _ = designs(NPU1)
    outcome = check(emulated(NPU1), NPU1, [add, add, relay, add])
    timing = timing_of(NPU1)
    assert (outcome.submissions, outcome.launch_cycles) == (3, 3 * timing.launch_cycles)
    assert outcome.configuration_cycles == timing.pdi_load_cycles(0) + timing.pdi_load_cycles(1)
    assert outcome.copied_bytes == 3 * 4 * 4 * WORDS


@pytest.mark.parametrize("target", [NPU1, NPU2], ids=lambda target: target.name)
def test_configurations_that_share_no_context_pay_for_switching(target):
    add, _, relay, _ = designs(target)
    outcome = check(emulated(target, shared=False), target, [add, relay, add])
    assert outcome.submissions == 3
    assert outcome.configuration_cycles == 2 * timing_of(target).context_switch_cycles


def test_a_call_costs_the_same_whatever_came_before():
    device, (add, xor, relay, _) = emulated(NPU2), designs(NPU2)

    def call(*submissions):
        device.begin_call()
        return [check(device, NPU2, each).configuration_cycles for each in submissions]

    first = call([add], [relay, xor])
    assert first[0] == 0 < first[1]
    call([relay, add])
    assert call([add], [relay, xor]) == first
    assert call([add], [relay, xor]) == first


def test_a_configuration_that_stays_in_use_is_loaded_as_a_pdi():
    device, (add, _, relay, _) = emulated(NPU2), designs(NPU2)
    costs = [check(device, NPU2, [each]).configuration_cycles for each in [relay, *[add] * 4]]
    load = timing_of(NPU2).pdi_load_cycles(1)
    assert 0 < costs[1] < load and costs[2:] == [load, 0, 0]


def test_a_route_that_a_stream_rewrote_is_written_again():
    device, (add, xor, *_) = emulated(NPU2), designs(NPU2)
    cut = Write(switch.master_address(MEMORY, d.north(0)), 0)
    device.submit([part(NPU2, add[0], extra=[cut])], [counting(WORDS), counting(WORDS)])
    check(device, NPU2, [xor])


def test_a_change_under_a_running_transfer_is_a_fault_and_the_device_recovers():
    device, (add, _, relay, _) = emulated(NPU2), designs(NPU2)
    unfinished = Part(relay[0], txn.encode(d.read(0, WORDS), NPU2))
    with pytest.raises(HardwareFault, match=r"middle of a transfer|in flight"):
        device.submit([unfinished, part(NPU2, add[0])], [counting(WORDS), counting(WORDS)])
    check(device, NPU2, [relay, add])


def test_machine_code_of_unknown_ir_is_a_fault():
    npu = Emulator("npu2")
    npu.configure(pdi.encode([]))
    code = BlockWrite(registers.address(CORE, registers.PROGRAM_MEMORY), (1, 2))
    with pytest.raises(HardwareFault, match="machine code whose IR is unknown"):
        npu.execute(txn.encode([code, *d.enable(CORE)], NPU2), [])


def test_more_configurations_than_a_context_holds():
    chosen = [
        (Configuration(pdi.encode([*d.loopback(8), *d.set_lock(CORE, 0, n)]), {}), lambda x: x)
        for n in range(34)
    ]
    device = EmulatedDevice(NPU2, Emulation(), [configuration for configuration, _ in chosen])
    assert check(device, NPU2, chosen[30:]).submissions == 2


@pytest.mark.parametrize("target", [NPU1, NPU2], ids=lambda target: target.name)
def test_one_context_works_whether_or_not_the_array_is_reset(target, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(stand_in_peano.install(tmp_path / "peano")))
    driver, chance, known = Driver(target.name), random.Random(0), designs(target)
    monkeypatch.setitem(sys.modules, "pyxrt", driver.pyxrt)
    driver.npu.resets = lambda: chance.random() < 0.5
    npu = XrtDevice(target, [configuration for configuration, _ in known])
    emulator, submissions = emulated(target), 0
    for _ in range(12):
        chosen = chance.choices(known, k=chance.randint(1, 3))
        real, modelled = (check(device, target, chosen) for device in (npu, emulator))
        assert (real.submissions, real.copied_bytes) == (
            modelled.submissions,
            modelled.copied_bytes,
        )
        submissions += real.submissions
    assert (driver.contexts_made, driver.npu.runs) == (1, submissions)
