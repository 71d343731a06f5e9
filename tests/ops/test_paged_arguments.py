"""What paged prefill refuses before it compiles anything."""

import re

import numpy as np
import pytest

from amdaie_flow import Error, compiler, ops
from e2e.prefills import BF16, Prefill

GOOD, _ = Prefill((8,), (20,)).draw()


def zeros(name, *shape):
    return {name: np.zeros(shape, GOOD[name].dtype)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (zeros("k", 7, 2, 64), "k and q disagree about the tokens: 7 against 8"),
        (zeros("v_scales", 4, 16, 2, 1), "v_scales and k_codes disagree about the pages"),
        (zeros("q", 8, 3, 64), "3 query heads cannot be shared evenly by 2 KV heads"),
        (zeros("q", 8, 256), "q must be [tokens, query heads, width], but has 2 dimensions"),
        (zeros("codebook", 4), "a codebook has 16 entries, for 4 bits, or 8, for 3; K's has 4"),
        (zeros("v_codebook", 8), "v_codes has 32 bytes for each head, but a width of 64 with"),
        (zeros("k_scales", 5, 16, 2, 2), "k_scales has 2 scales for each head"),
        (zeros("prefix_length", 2), "prefix_length and block_table disagree about the sequences"),
        ({"query_starts": [0, 4, 8]}, "query_starts has 3 entries, but must have 2"),
        (
            {"block_table": [[0], [1]], "prefix_length": [1, 1], "query_starts": None},
            "a block table for 2 sequences needs query_starts",
        ),
        (Prefill(width=32).draw()[0], "width must be 64, 128 or 256, not 32"),
        (Prefill(page_size=8).draw()[0], "page size must be a multiple of 16, not 8"),
        ({"q": GOOD["q"].astype(np.float16)}, "q must be bf16, not f16; precision fast rounds"),
        ({"k_codes": GOOD["k_codes"].astype(BF16)}, "k_codes must be ui8 or i8, not bf16"),
        ({"prefix_length": 1.5}, "prefix_length must be i32, not f64"),
        ({"block_table": [[0], [1, 2]]}, "block_table must be an array"),
        ({"scale": float("nan")}, "scale must be a finite number"),
        ({"precision": "rough"}, "precision must be one of"),
        ({"device": "gpu"}, "device must be one of"),
    ],
)
def test_refusal(monkeypatch, change, message):
    monkeypatch.delattr(compiler, "build")
    with pytest.raises(Error, match=re.escape(message)):
        ops.paged_prefill(**GOOD | change)
