"""What outlives a call: background work, forked children and weight archives."""

import os
import signal
import threading

import numpy as np
import pytest
from iree import runtime as iree
from numpy.testing import assert_array_equal

import amdaie_flow
from amdaie_flow import DeviceBuffer, Error, Program
from amdaie_flow.runtime.host import Host
from amdaie_flow.runtime.program import vmfb_of
from tests.runtime.models import compiled_model, draw, product

# The state is large enough for the CPU to work on it with threads.
_STATE = """
!t = tensor<2100x1024xf32>
util.global private mutable @state = dense<1.0> : !t
util.func public @compute(%x: !t) {
  %y = math.tanh %x : !t
  util.global.store %y, @state : !t
  util.return
}
util.func public @keep(%x: !t) {
  util.global.store %x, @state : !t
  util.return
}
util.func public @get() -> !t {
  %state = util.global.load @state : !t
  util.return %state : !t
}"""
_WEIGHTS = """
util.global private @w = #flow.parameter.named<"model"::"layer.0>w"> : tensor<4xf32>
util.global private @unused = #flow.parameter.named<"model"::"unused"> : tensor<4xf32>
util.func public @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %w = util.global.load @w : tensor<4xf32>
  %y = arith.addf %x, %w : tensor<4xf32>
  util.return %y : tensor<4xf32>
}"""
_KEY = "layer.0>w"
A, B = draw((4, 8), (8, 32))


def written(folder, text):
    (path := folder / "model.mlir").write_text(text)
    return path


@pytest.fixture(scope="module")
def stateful(tmp_path_factory):
    path = written(tmp_path_factory.mktemp("state"), _STATE)
    return vmfb_of(amdaie_flow.compile(path, target="npu1"))


@pytest.mark.parametrize("function", ["compute", "keep"])
def test_a_run_has_finished_with_its_arguments_when_it_returns(stateful, function):
    program, x = Program(stateful), DeviceBuffer(np.zeros((2100, 1024), np.float32))
    for _ in range(4):
        x[-1] = 0
        program.run(function, [x])
        x[-1] = 7
        assert not program.run("get", []).outputs[0].any()


def in_child(work):
    """What `work` returns or raises in a forked child, as text."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            signal.alarm(60)
            os.write(writer, str(work()).encode())
        except Error as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as answer:
        return answer.read()


def is_right(program):
    return np.array_equal(program.run("main", [A, B]).outputs[0], product(A, B))


def test_a_child_runs_new_programs_and_inherited_ones():
    programs = [Program(compiled_model())]
    assert is_right(programs[0])
    assert in_child(lambda: (is_right(programs.pop()), is_right(Program(compiled_model())))) == (
        "(True, True)"
    )
    assert is_right(programs[0])


def test_a_child_is_refused_the_state_of_its_parent(stateful):
    program = Program(stateful)
    assert in_child(lambda: program.run("get", []).outputs[0].all()) == "True"
    program.run("get", [])
    assert "load it again in the child" in in_child(lambda: program.run("get", []))


def test_a_child_forked_during_a_run_is_told_so(monkeypatch):
    program, started, forked = Program(compiled_model()), threading.Event(), threading.Event()
    monkeypatch.setattr(Host, "call", lambda *_: (started.set(), forked.wait()))
    (thread := threading.Thread(target=program.run, args=("main", [A, B]))).start()
    started.wait()
    answer = in_child(lambda: is_right(program))
    forked.set()
    thread.join()
    assert "forked while another thread was running" in answer


def archive(folder, key, count):
    index = iree.ParameterIndex()
    index.add_buffer(key, np.arange(count, dtype=np.float32))
    index.create_archive_file(str(path := folder / "weights.irpa"))
    return path


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = written(tmp_path_factory.mktemp("weights"), _WEIGHTS)
    return vmfb_of(amdaie_flow.compile(path, target="npu1"))


@pytest.mark.parametrize(
    ("key", "count", "message"),
    [
        (_KEY, 8, "has 32 bytes in .*weights.irpa, but the model needs 16 for 4xf32"),
        (_KEY, 2, "has 8 bytes"),
        ("other", 4, "which is not in .*weights.irpa"),
    ],
)
def test_a_wrong_archive_is_refused_by_the_weights_name(served, tmp_path, key, count, message):
    parameters, message = [archive(tmp_path, key, count)], f"{_KEY}.* {message}"
    with pytest.raises(Error, match=message):
        Program(served, parameters).run("main", [np.zeros(4, np.float32)])
    with pytest.raises(Error, match=message):
        amdaie_flow.compile(written(tmp_path, _WEIGHTS), target="npu1", parameters=parameters)


def test_an_archive_needs_only_the_weights_in_use(served, tmp_path):
    program = Program(served, [archive(tmp_path, _KEY, 4)])
    assert_array_equal(program.run("main", [np.ones(4, np.float32)]).outputs[0], [1, 2, 3, 4])
