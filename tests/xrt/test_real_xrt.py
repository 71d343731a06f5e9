"""The runtime under Debian's pyxrt, XRT and XDNA shim. Only the kernel's driver is a stand-in.

The array is reset before every run, as when another program shares the NPU.
"""

import json
import signal
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import amdaie_flow
from amdaie_flow.binary import pdi, txn
from amdaie_flow.runtime.device import Part
from amdaie_flow.runtime.executable import Configuration
from amdaie_flow.runtime.program import signature_of
from amdaie_passes.target import target_named
from tests.emulator import designs as d
from tests.runtime.test_device import check, designs, part
from tests.xrt import debian
from tests.xrt.driver import NEW, TIMEOUT
from tests.xrt.machine import Client, machine_with

pytestmark = pytest.mark.skipif(debian.missing() is not None, reason=debian.missing() or "")


class Npu:
    """It passes submissions to an `XrtDevice` in the client."""

    def __init__(self, machine, client):
        self.machine, self.driver, self.client = machine, machine.driver, client
        self.target = target_named(machine.target)
        self.configurations = ()

    def submit(self, parts, buffers, through=("submit",)):
        outcome, after = self.client(
            *through, self.target.name, self.configurations, parts, buffers
        )
        for buffer, contents in zip(buffers, after, strict=True):
            buffer[...] = contents
        return outcome

    def relay(self, variant=0, padding=0):
        """Checks a copy on a configuration without cores. `padding` lengthens its stream."""
        writes = [*d.loopback(8), *d.set_lock(d.CORE, 0, variant)]
        filler = [d.BlockWrite(d.registers.address(d.CORE, 0), (0,) * 1024)] * (padding // 4096)
        source, result = d.counting(32), np.zeros(32, np.int32)
        configuration = Configuration(pdi.encode(writes), {})
        self.submit([part(self.target, configuration, extra=filler)], [source, result])
        assert_array_equal(result, source)


@pytest.fixture(scope="module", params=["npu1", "npu2"])
def session(request):
    """npu2 calls itself Gorgon Point, and the client finds pyxrt from a virtual environment."""
    with machine_with(request.param) as machine:
        client = Client(machine)
        yield machine, client
        assert client.close() == 0
        assert not machine.driver.contexts
        assert machine.driver.streams_outliving_contexts == 0


@pytest.fixture
def npu(session):
    return Npu(*session)


def test_configurations_in_turn_share_one_context(npu):
    known, driver = designs(npu.target), npu.driver
    npu.configurations = [configuration for configuration, _ in known]
    contexts, runs = driver.contexts_made, driver.npu.runs
    outcomes = [check(npu, npu.target, order) for order in (known, known[::-1], known[1:2])]
    expected = [1, 1, 1] if npu.target.name == "npu2" else [4, 4, 1]
    assert [outcome.submissions for outcome in outcomes] == expected
    assert (driver.contexts_made - contexts, driver.npu.runs - runs) == (1, sum(expected))


def test_contexts_are_kept_and_then_make_way(npu, monkeypatch):
    for variant in [*range(1, 6)] * 2:
        npu.relay(variant)
    made = npu.driver.contexts_made
    for variant in range(1, 6):
        npu.relay(variant)
    assert npu.driver.contexts_made == made
    monkeypatch.setattr(npu.driver, "most_contexts", 2)
    for variant in range(6, 10):
        npu.relay(variant)
    assert len(npu.driver.contexts) <= 2


def test_streams_make_way_in_a_full_heap(npu, monkeypatch):
    monkeypatch.setattr(npu.driver, "heap_bytes", 1 << 20)
    for variant in range(10, 14):
        npu.relay(variant, padding=400 << 10)
    with pytest.raises(amdaie_flow.Error, match="instruction heap has no room"):
        npu.relay(padding=1 << 20)
    npu.relay()


def test_running_out_of_memory_is_an_error(npu, monkeypatch):
    monkeypatch.setattr(npu.driver, "host_bytes", 1 << 20)
    relay = designs(npu.target)[2][0]
    with pytest.raises(amdaie_flow.Error, match="XRT cannot allocate 4194304 bytes"):
        npu.submit([part(npu.target, relay)], [d.counting(1 << 20), d.counting(32)])
    monkeypatch.undo()
    npu.relay()


@pytest.mark.parametrize(("state", "message"), [(TIMEOUT, "TIMEOUT"), (NEW, "driver gave up")])
def test_a_hang_is_an_error_and_the_npu_stays_usable(state, message):
    """XRT can never free a run that stays at NEW, so this has a process of its own."""
    with machine_with("npu1") as machine:
        npu = Npu(machine, Client(machine))
        machine.driver.hang_state = state
        starved = Part(designs(npu.target)[2][0], txn.encode(d.copy(4), npu.target))
        npu.client("lose_patience_after", 0.5 if state == NEW else 60)
        with pytest.raises(amdaie_flow.Error, match=message):
            npu.submit([starved], [d.counting(8), d.counting(8)])
        npu.client("lose_patience_after", 60)
        npu.relay()
        assert npu.client.close() == 0


def test_an_interrupted_wait_goes_on(npu, monkeypatch):
    def until_all_are_interrupted():
        _until(lambda: not npu.driver.interrupted_waits)

    monkeypatch.setattr(npu.driver, "before_run", until_all_are_interrupted)
    npu.driver.interrupted_waits = 3
    npu.relay()


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_raises_and_the_npu_stays_usable(npu, monkeypatch, presses):
    has_returned = threading.Event()

    def keep_waiting():
        waits = npu.driver.waits
        _until(lambda: npu.driver.waits > waits + 3)

    def press():
        """The run lasts until the client is seen to wait on, or to have given up."""
        for _ in range(presses):
            keep_waiting()
            npu.client.process.send_signal(signal.SIGINT)
        if presses == 1:
            keep_waiting()
        else:
            has_returned.wait(60)
        ended.append(has_returned.is_set())

    ended = []
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(npu.driver, "before_run", press)
        npu.relay()
    has_returned.set()
    npu.relay()
    assert ended == [presses == 2], "only a second Ctrl-C returns before the run ends"


def test_other_threads_run_during_a_wait(npu, monkeypatch):
    touched, seen = npu.machine.folder / "touched", []

    def until_touched_again():
        for _ in range(3):
            touched.unlink(missing_ok=True)
            seen.append(_until(touched.exists))

    monkeypatch.setattr(npu.driver, "before_run", until_touched_again)
    parts = [part(npu.target, designs(npu.target)[2][0])]
    npu.submit(parts, [d.counting(32), d.counting(32)], ("submit_beside_a_thread", touched))
    assert seen == [True] * 3


def _until(condition):
    deadline = time.monotonic() + 60
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return holds


_MLP = Path(__file__).parents[2] / "e2e/corpus/mlp_residual_baked_weights_bf16.mlir"


def test_a_model_gives_the_emulator_s_bytes(npu):
    program = amdaie_flow.compile(_MLP, target=npu.target.name, array="2x1")
    program.save(path := npu.machine.folder / "mlp.vmfb")
    random, driver = np.random.default_rng(0), npu.driver
    kinds = signature_of(program, "main").inputs
    for _ in range(2):
        inputs = [random.standard_normal(kind.shape).astype(kind.dtype) for kind in kinds]
        runs, synced = driver.npu.runs, driver.synced_bytes
        result = npu.client("run", path, inputs)
        runs, synced = driver.npu.runs - runs, driver.synced_bytes - synced
        expected = program.run("main", inputs, device="emulator")
        assert result.outputs[0].tobytes() == expected.outputs[0].tobytes()
        assert result.device == "npu"
        assert runs == result.report["submissions"] == expected.report["submissions"]
        assert result.report["host_copied_bytes"] == expected.report["host_copied_bytes"]
    # The second call syncs its input and its result, and neither a weight nor a stream.
    assert (runs, len(result.report["dispatches"])) == (1, 2)
    assert synced == result.report["host_copied_bytes"] == 2 * inputs[0].nbytes
    assert not {"amdaie_flow.emulator", "llvmlite"} & npu.client("loaded_modules")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["npu1", "npu2"])
def test_the_doctor_climbs_its_whole_ladder(target):
    with machine_with(target) as machine:
        machine.start("-c", "from amdaie_flow.cli.doctor import main; main()").wait()
        with zipfile.ZipFile(machine.folder / "amdaie-doctor.zip") as archive:
            document = json.loads(archive.read("doctor.json"))
    assert {each["name"] for each in document["checks"] if not each["is_ok"]} <= {"locked memory"}
    assert [each["problem"] for each in document["ladder"]] == [None] * 8
    reports = [each["reports"]["emulator"] for each in document["ladder"]]
    whole = target_named(target).core_rows * target_named(target).columns
    assert [each["dispatches"][0]["cores"] for each in reports[:6]] == [0, 1, whole, 2, 2, 2]
    assert reports[3]["dispatches"][0]["connections"] == "packet"
    assert [each["configuration_changes"] for each in reports[6:]] == [0, 1]
    assert [each["submissions"] for each in reports[6:]] == [1, 2 if target == "npu1" else 1]
    assert machine.driver.npu.runs == 5 * sum(each["submissions"] for each in reports)
