"""Each pass that the project is named for carries load: without it, `A @ B + C` is refused."""

import pytest

from amdaie_flow import compiler
from amdaie_flow.options import Options
from amdaie_passes.diagnostics import OpError, remarks_to
from amdaie_passes.registry import STAGES
from amdaie_passes.runner import run_passes
from amdaie_passes.text import parse
from e2e.harness import CORPUS

TOO_MANY_INPUTS = r"core \(0, 2\) has 2 input channels but 3 inputs"


@pytest.fixture(scope="module")
def distributed():
    options = Options("npu1", array="4x2", connections="combine")
    return parse(compiler.build_to(CORPUS / "matmul_add_i32.mlir", "distribute", options))


def lower(module, without=None):
    entries = [*STAGES["connect"], *STAGES["allocate"]]
    assert without is None or without in [entry.name for entry in entries]
    passes = [entry.load()() for entry in entries if entry.name != without]
    run_passes(module.clone(), passes, verify_each=False)


def test_with_every_pass_it_lowers(distributed):
    lower(distributed)


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("iree-amdaie-split-logical-objectfifos-for-connection-reuse", TOO_MANY_INPUTS),
        ("iree-amdaie-split-logical-objectfifos", r"memory tile .* has 6 input channels but \d+"),
        ("iree-amdaie-combine-logical-objectfifos-for-connection-reuse", TOO_MANY_INPUTS),
        ("amdaie-insert-placeholders", "a copy to or from the host needs"),
        ("iree-amdaie-flatten-logicalobjectfifo", "a tile of another shape shares"),
        ("iree-amdaie-access-to-acquire-release", "a connected fifo is accessed"),
    ],
)
def test_without_it(distributed, name, lost):
    with pytest.raises(OpError, match=lost):
        lower(distributed, without=name)


def test_combine_takes_only_what_the_split_made(distributed):
    remarks = []
    with remarks_to(lambda _, message: remarks.append(message)), pytest.raises(OpError):
        lower(distributed, without="iree-amdaie-split-logical-objectfifos-for-connection-reuse")
    (reason,) = (each for each in remarks if each.startswith("not combined"))
    assert reason.endswith("is not split into the cores' tiles")
