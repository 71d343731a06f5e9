"""Small designs at every stage, and what must come of compiling one that was edited."""

import re
import warnings
from functools import cache
from pathlib import Path

from amdaie_flow import backend
from amdaie_flow.frontend.source import Source
from amdaie_flow.frontend.stage_text import read_stage
from amdaie_flow.options import Options
from amdaie_passes import pipeline
from amdaie_passes.errors import Error
from amdaie_passes.text import to_text
from e2e.attentions import Attention, design

_ROOT = Path(__file__).parents[2]
_PRODUCT = Path(__file__).with_name("product.mlir").read_text()
_PAGED = (_ROOT / "mlir_tests/distribute/distribute_paged_attention.mlir").read_text()
_SOURCES = {
    "blend": (_ROOT / "examples/blend.mlir").read_text(),
    "relay": (_ROOT / "tests/aie/relay.mlir").read_text(),
    "product": _PRODUCT,
    **{
        way: _PRODUCT.replace("num_rows = 1", f'connections = "{way}", num_rows = 2')
        for way in ["packet", "reprogram"]
    },
    "paged": _PAGED.split("// -----")[0].replace(" = 2 : i32", " = 1 : i32"),
    "attention": design([Attention(8, 32, 16, after=0, change="keep").kernel()], "npu1", (1, 1)),
}
DESIGNS = [
    ("relay", None),
    *(("blend", stage) for stage in [None, "connect", "allocate", "aie"]),
    *((name, stage) for name in ["product", "attention"] for stage in [None, *pipeline.STAGES]),
    *((way, stage) for way in ["packet", "reprogram"] for stage in ["connect", "allocate"]),
    ("paged", None),
    ("paged", "distribute"),
]


@cache
def text_of(name, stage):
    if stage is None:
        return re.sub(r"(?m)^\s*//.*\n", "", _SOURCES[name])
    module = _read(_SOURCES[name])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        pipeline.run(module, stage)
    return to_text(module)


def build(text):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        module = _read(text)
        pipeline.run(module)
        backend.build(module)


def compiles(text):
    """False if it is refused, which must be by our own error, with a place."""
    try:
        build(text)
    except Error as error:
        assert re.match(r"design\.mlir:\d+:\d+: error: \S", str(error)), str(error)
        return False
    return True


def _read(text):
    module, _ = read_stage(Source("design.mlir", "text", text.encode()), Options())
    return module
