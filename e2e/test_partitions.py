"""Kernels that take turns get some columns each of one configuration, where that is quicker."""

import pytest

from amdaie_flow import Error
from amdaie_passes import pipeline
from amdaie_passes.dialects import aie
from amdaie_passes.distribute.plan import PlanKernels
from amdaie_passes.editing import ops_in
from amdaie_passes.settings import CONFIGURATION
from amdaie_passes.text import parse
from e2e.attentions import Attention, design
from e2e.harness import relative_error
from e2e.rows import Rows, softmax

ROWS = Rows({"t": 40, "c": 64}, ("f32 tc",), ("f32 tc",), (softmax(0),), name="rows")


def module(attention, calls, target="npu1"):
    text = design([attention.kernel("attend"), ROWS.mlir()], target, (2, 3))
    return text.replace("attributes {", f"attributes {{amdaie.calls = {calls}, ", 1)


@pytest.mark.parametrize("target", ["npu1", pytest.param("npu2", marks=pytest.mark.slow)])
def test_two_kinds_take_turns_on_one_configuration(bench, target):
    attention = Attention(32, 48, d=32, h=2)
    program = bench.compile(module(attention, "[[@rows, @attend]]", target), target)
    assert len(program._executable.configurations) == 1
    for _ in range(2):
        rows, inputs = ROWS.draw(), attention.inputs()
        ROWS.check(rows, bench.run(program, rows, "rows", seeds=[1]).outputs)
        (got,) = bench.run(program, inputs, "attend", seeds=[1]).outputs
        assert relative_error(got, attention.reference(inputs)) < 0.01


@pytest.mark.parametrize(
    ("length", "calls"),
    [(32, "[[@rows], [@attend]]"), (32, "[]"), (4096, "[[@rows, @attend]]")],
    ids=["different functions", "no calls", "long"],
)
def test_each_has_the_whole_array_where_changes_are_rare_or_cheap(length, calls):
    planned = parse(module(Attention(length, length, d=32, h=2), calls))
    PlanKernels().apply(None, planned)
    assert len({each.attributes[CONFIGURATION] for each in planned.ops}) == 2


def test_kernels_on_the_same_columns_never_share_a_device():
    attributes = "attributes {amdaie.columns = array<i64: COLUMNS>, amdaie.plan = PLAN, NAME} {"
    attributes = attributes.replace("NAME", 'amdaie.configuration = "both"')
    attributes = attributes.replace("PLAN", "{object_bytes = 256, rows = 1, columns = 1}")

    def devices(*columns):
        kernels = [
            ROWS.mlir()
            .replace("@rows", f"@f{number}")
            .replace(") {\n  amdaie", f") {attributes.replace('COLUMNS', each)}\n  amdaie")
            for number, each in enumerate(columns)
        ]
        pipeline.run(lowered := parse(design(kernels, "npu1")))
        return len(ops_in(lowered, aie.DeviceOp))

    assert (devices("0, 2", "2, 3"), devices("0, 2", "0, 1")) == (1, 2)
    with pytest.raises(Error, match="must be a range within the array's 4 columns"):
        devices("3, 5")
