"""Edited designs compile, or are refused at a line. `python -m tools.mutate` is the long form."""

import re

import pytest

from amdaie_flow import Error
from tests.edits.designs import DESIGNS, build, compiles, text_of
from tests.edits.slips import edits
from tests.seeded import outcomes


@pytest.mark.sampled
@pytest.mark.parametrize(("name", "stage"), DESIGNS)
def test_a_design_compiles_and_some_edits_of_it_are_refused(name, stage):
    text = text_of(name, stage)
    assert compiles(text)
    assert False in outcomes(lambda edited: compiles(edited.text), edits(text), 7)


@pytest.mark.parametrize(
    ("name", "stage", "pattern", "replacement", "message"),
    [
        ("attention", "connect", r"offset: \[0\]", "offset: []", "takes one offset"),
        ("attention", "connect", r"strides: \[\d+, 8,", "strides: [8, 16,", "not those of memref"),
        ("attention", "connect", r"(<\d+x)bf16, 2 :", r"\1index, 2 :", "of a fixed size"),
        ("attention", "distribute", r"axes \[3,", "axes [9,", "one of the source's 5"),
        ("blend", "allocate", r"(to_host = .*?\{)%\w+", r"\1", "a channel at its target"),
        ("blend", None, r"(c_host\[%row, 0\]) \[1,", r"\1 [0,", "but 3 inputs"),
        ("blend", "aie", r"(@out0_0.*\[1, 256\]) \[256,", r"\1 [0,", "@main: .* is not safe"),
    ],
)
def test_edits_that_only_a_verifier_catches(name, stage, pattern, replacement, message):
    with pytest.raises(Error, match=rf"design\.mlir:\d+:\d+: error: .*{message}"):
        build(re.sub(pattern, replacement, text_of(name, stage)))
