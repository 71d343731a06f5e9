"""The host module's side of a run: weights, options that move work, and failures."""

from pathlib import Path

import numpy as np
import pytest
from iree import runtime as iree

from amdaie_flow import Error
from amdaie_flow.emulator import HardwareFault
from amdaie_flow.runtime.signature import DTYPES
from tests.frontend.numpy_npu import Model

WEIGHTS = Path(__file__).parent / "programs" / "weights.mlir"
RNG = np.random.default_rng(0)
X, W = RNG.standard_normal((3, 4, 8), np.float32), RNG.standard_normal((2, 8), np.float32)


def rounded(array):
    return array.astype(DTYPES["bf16"]).astype(float)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path, index = tmp_path_factory.mktemp("weights") / "model.irpa", iree.ParameterIndex()
    index.add_buffer("weight", W)
    index.create_archive_file(str(path))
    return path


@pytest.fixture(scope="module")
def baked(archive):
    return Model(WEIGHTS, precision="fast", parameters=(archive,), min_macs=100)


def test_stored_weights_are_rounded_once_and_not_broadcast(baked):
    (y,), rows = baked.run("layer", X)
    np.testing.assert_allclose(y, rounded(X) @ rounded(W).T, atol=1e-5)
    assert [row.placement for row in rows] == ["cpu", "npu"]
    assert baked.argument_types(rows[1])[:2] == ["memref<12x8xbf16>", "memref<2x8xbf16>"]


def test_small_products_stay_on_the_cpu_unrounded(baked):
    (y,), (row,) = baked.run("small", X[0])
    np.testing.assert_allclose(y, X[0] @ X[0, :2].T, atol=1e-5)
    assert (row.placement, row.reason) == ("cpu", "its 64 MACs are fewer than --min-macs 100")


def test_weights_can_come_at_load_time(archive):
    model = Model(WEIGHTS)
    with pytest.raises(Error, match="--parameters"):
        model.run("layer", X)
    model.loaded = model.load([f"model={archive}"])
    np.testing.assert_allclose(model.run("layer", X)[0][0], X @ W.T, atol=1e-5)


@pytest.mark.parametrize("failure", [HardwareFault("stuck"), Error("no"), KeyboardInterrupt()])
def test_exceptions_come_back_as_themselves(baked, failure):
    def fail(dispatch, macs, operands):
        if operands:
            raise failure

    with pytest.raises(type(failure)) as caught:
        baked.loaded.call(baked.signatures["layer"], [X], fail)
    assert caught.value is failure
    assert baked.run("layer", X)[0][0].any()


def test_sizes_that_disagree_in_a_branch_never_reach_a_kernel(tmp_path):
    (path := tmp_path / "model.mlir").write_text("""
      !t = tensor<?x?xi32>
      func.func @main(%a: !t, %b: !t, %c: !t, %is_taken: i1) -> !t {
        %y = scf.if %is_taken -> !t {
          %sum = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
          scf.yield %sum : !t
        } else {
          scf.yield %c : !t
        }
        return %y : !t
      }""")
    arrays = [np.ones(shape, np.int32) for shape in ((3, 5), (6, 7), (3, 7))]
    with pytest.raises(Error, match="operand 1 has a size of 6, where an earlier operand has 5"):
        Model(path).run("main", *arrays, True)
