"""Paged prefill from Python: a module that only calls the external function, compiled once."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amdaie_flow import compiler
from amdaie_flow.frontend.paged_signature import FUNCTION, INDICES, check_types, with_sequence_axis
from amdaie_flow.ops.arrays import as_array, element_of
from amdaie_flow.ops.interleaved import interleaved_bytes
from amdaie_flow.options import Options
from amdaie_flow.runtime.choice import choose_device
from amdaie_flow.runtime.program import Program, Result
from amdaie_flow.runtime.signature import ValueType
from amdaie_passes.errors import Error
from amdaie_passes.paged_geometry import FIELDS, geometry_of, run_time_shape

_GEOMETRIES_KEPT = 32
_LONG_CHUNK = 128
"""Past this, a plan that gives cores to queries, not to the prefix, reads the cache less often."""


def paged_prefill(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    k_codes: ArrayLike,
    v_codes: ArrayLike,
    k_scales: ArrayLike,
    v_scales: ArrayLike,
    codebook: ArrayLike,
    block_table: ArrayLike,
    prefix_length: ArrayLike,
    *,
    scale: float | None = None,
    v_codebook: ArrayLike | None = None,
    query_starts: ArrayLike | None = None,
    target: str = "npu1",
    precision: str = "exact",
    device: str = "auto",
) -> Result:
    """Attention of a chunk over its cached prefix, and causally over itself.

        q                   [tokens, query heads, width]; the one output has this shape and type
        k, v                [tokens, KV heads, width]
        k_codes, v_codes    [pages, page size, KV heads, width * bits / 8] bytes
        k_scales, v_scales  [pages, page size, KV heads, 1 or width / 64]
        codebook            [16] for codes of 4 bits, [8] for 3; V's too, without `v_codebook`
        block_table         [sequences, pages of a sequence], or one row
        prefix_length       [sequences], or one number
        query_starts        [sequences + 1]; not needed for one sequence

    `scale` defaults to one over the root of the width. The first call with a geometry and a scale
    compiles; the numbers of tokens, pages and sequences are free to change. The first chunk of
    more than 128 tokens compiles once more, for a plan that suits long chunks. So does the first
    step of decode, in which no sequence has more than one token. A cache that `paged_cache` made
    is read fastest.
    """
    options = Options(target, precision)
    device = choose_device(device, needs_emulator=False)
    given = {
        "q": q,
        "k": k,
        "v": v,
        "k_codes": k_codes,
        "v_codes": v_codes,
        "k_scales": k_scales,
        "v_scales": v_scales,
        "codebook": codebook,
        "block_table": block_table,
        "prefix_length": prefix_length,
        "v_codebook": codebook if v_codebook is None else v_codebook,
    }
    if query_starts is not None:
        given["query_starts"] = query_starts
    arrays = {name: _array(name, value) for name, value in given.items()}
    check_types({name: element_of(array) for name, array in arrays.items()}, precision)
    geometry = geometry_of({name: array.shape for name, array in arrays.items()})
    arrays.setdefault("query_starts", np.array([0, len(arrays["q"])], np.int32))
    longest = np.diff(arrays["query_starts"]).max(initial=0)
    if longest == 1 or longest > _LONG_CHUNK:
        options = replace(options, plan=f"paged.chunk={1 if longest == 1 else 8 * _LONG_CHUNK}")
    attributes = f"scale = {np.float32(_scale(scale, geometry.width)):.9e} : f32"
    if (cache := interleaved_bytes(arrays)) is not None:
        named = (("cache", cache) if name in FIELDS else (name, x) for name, x in arrays.items())
        arrays = dict(named)
        attributes += f", k_blocks = {geometry.keys.blocks}, v_blocks = {geometry.values.blocks}"
    program = _compiled(_module(arrays, attributes), options)
    return program.run("main", list(arrays.values()), device=device)


def _array(name: str, value: ArrayLike) -> NDArray[Any]:
    array = as_array(name, value)
    if name in INDICES and array.dtype != np.int32 and (array.dtype.kind in "iu" or not array.size):
        # What does not fit must stay out of range, where a cast alone would wrap it.
        limits = np.iinfo(np.int32)
        array = array.astype(np.float64).clip(limits.min, limits.max).astype(np.int32)
    return array if with_sequence_axis(name, array.shape) == array.shape else array[np.newaxis]


def _scale(scale: object, width: int) -> float:
    if scale is None:
        return 1 / math.sqrt(width)
    if not isinstance(scale, Real) or not abs(float(scale)) <= float(np.finfo(np.float32).max):
        raise Error(f"scale must be a finite number, not {scale!r}")
    return float(scale)


def _module(arrays: Mapping[str, NDArray[Any]], attributes: str) -> str:
    types = {
        name: f"tensor<{ValueType(element_of(array), run_time_shape(name, array.shape))}>"
        for name, array in arrays.items()
    }
    signature = f"({', '.join(types.values())}) -> {types['q']}"
    arguments = ", ".join(f"%{name}: {each}" for name, each in types.items())
    operands = ", ".join(f"%{name}" for name in types)
    return f"""
func.func private @{FUNCTION}{signature} attributes {{{attributes}}}
func.func @main({arguments}) -> {types["q"]} {{
  %result = func.call @{FUNCTION}({operands}) : {signature}
  return %result : {types["q"]}
}}
"""


@lru_cache(_GEOMETRIES_KEPT)
def _compiled(module: str, options: Options) -> Program:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "paged_prefill.mlir")
        path.write_text(module)
        return compiler.build(path, options)
