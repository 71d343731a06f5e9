"""Stage IR that the first release wrote still compiles, and computes the same.

The archive holds `KIND.VARIANT.STAGE.mlir`, as commit 172f106 printed it, and `KIND.npz`, with the
inputs' bytes and NumPy's result. Never write it again with a later compiler.
"""

import tarfile
from pathlib import Path

import ml_dtypes  # noqa: F401  It teaches NumPy the name bfloat16.
import numpy as np
import pytest

import amdaie_flow
from amdaie_passes.errors import Error
from amdaie_passes.text import parse, renames, to_text

pytestmark = pytest.mark.filterwarnings("ignore::amdaie_passes.settings.ConnectionsWarning")

ARCHIVE = Path(__file__).with_name("released_ir.tar.xz")

MOST_RENAMED = [
    "attention.masked.dispatch",
    "attention.masked.exported",
    "matmul.combine.distribute-generic",
    "matmul.reprogram.connect",
    "paged.q4.distribute",
]


def cases(*, exported):
    with tarfile.open(ARCHIVE) as archive:
        names = [Path(name).stem for name in archive.getnames() if name.endswith(".mlir")]
    return [
        pytest.param(name, marks=() if name in MOST_RENAMED else pytest.mark.slow)
        for name in names
        if name.endswith(".exported") == exported
    ]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        for member in archive:
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.mark.parametrize("name", cases(exported=False))
def test_it_compiles_and_runs(released, name):
    saved = np.load(released / f"{name.partition('.')[0]}.npz")
    inputs = [saved[f"arr_{n}"].view(str(dtype))[..., 0] for n, dtype in enumerate(saved["types"])]
    program = amdaie_flow.compile(released / f"{name}.mlir")
    got = program.run("main", inputs, device="emulator").outputs[0].astype(np.float32)
    np.testing.assert_allclose(got, saved["want"], atol=0.01 * np.abs(saved["want"]).max())


@pytest.mark.parametrize("name", cases(exported=True))
def test_an_exported_design_configures_the_array_as_its_stage_does(released, tmp_path, name):
    """It takes its operands as staged bytes, and carries its functions as strings."""
    files = []
    for stage in (name, name.replace(".exported", ".aie")):
        amdaie_flow.compile(released / f"{stage}.mlir", artifacts=tmp_path / stage)
        (folder,) = (tmp_path / stage).iterdir()
        files.append([(folder / each).read_bytes() for each in ("design.pdi", "core_0_2.ll")])
    assert files[0] == files[1]


FIFO = "!amdaie.logicalobjectfifo<memref<4xi32, 1>, 2, {} = 3>"


def test_only_the_syntax_is_renamed():
    old = f"""
    func.func @change(%laps: {FIFO.format("laps")}, %change: index)
        attributes {{laps = "laps = 3, amdaie.pass_cycles"}} {{
      amdaie.pass_cycles(%change)
      return
    }}"""
    assert (
        to_text(parse(old)).split()
        == f"""
    module {{
      func.func @change(%laps: {FIFO.format("repeat_count")}, %change: index)
          attributes {{laps = "laps = 3, amdaie.pass_cycles"}} {{
        amdaie.wave_cycles(%change)
        return
      }}
    }}""".split()
    )


def test_an_old_keyword_is_no_other_keyword():
    with pytest.raises(Error, match="Expected 'repeat_count'"):
        parse(f"func.func private @f({FIFO.format('change')})")


def test_an_attribute_is_renamed_on_its_own_op_alone(monkeypatch):
    monkeypatch.setitem(renames.RENAMED_ATTRIBUTES, ("func.func", "old"), "new")
    text = to_text(
        parse(
            '"func.func"() <{sym_name = "f", function_type = () -> ()}> ({'
            " func.return {old} }) {plan = {old = 1}} : () -> ()"
        )
    )
    assert "{plan = {new = 1 : i64}}" in text and "return {old}" in text
