"""Programs of a given size, as a user would bring them, for timing the compiler."""

import re
from pathlib import Path

import numpy as np

from e2e.products import matmul

_LAYER = Path(__file__).parents[2] / "e2e/corpus/bert_layer_bf16.mlir"
_WIDTH = 1024


def cube(size: int) -> str:
    return str(matmul(size, size, size).mlir())


def transformer(layers: int) -> str:
    """The corpus's BERT layer several times over, each with weights of its own."""
    pattern = r"@main\((.*?)\) -> (\S+).*?\{\n(.*)return (\S+)"
    match = re.search(pattern, _LAYER.read_text(encoding="utf-8"), re.DOTALL)
    assert match is not None
    parameters, result_type, body, result = match.groups()
    tokens, mask, *weights = re.split(r", (?=%arg)", parameters)
    arguments, bodies, value = [tokens, mask], [], "%arg0"
    for layer in range(layers):
        own = f"%layer{layer}_"
        arguments += (weight.replace("%", own) for weight in weights)
        text = re.sub(rf"{own}arg0\b", value, body.replace("%", own))
        bodies.append(re.sub(rf"{own}arg1\b", "%arg1", text))
        value = result.replace("%", own)
    return f"""func.func @main({", ".join(arguments)}) -> {result_type} {{
        {"".join(bodies)}
        return {value} : {result_type}
    }}"""


def stored_weights(mebibytes: int) -> str:
    """One product with a constant, in a resource as exporters write it."""
    size = mebibytes * 2**20
    columns = size // _WIDTH
    data = np.random.default_rng(0).bytes(size).hex()
    x, w, y = (
        f"tensor<{s}>" for s in (f"64x{_WIDTH}xi8", f"{_WIDTH}x{columns}xi8", f"64x{columns}xi32")
    )
    return f"""func.func @main(%x: {x}) -> {y} {{
        %w = arith.constant dense_resource<w> : {w}
        %zero = arith.constant dense<0> : {y}
        %y = linalg.matmul ins(%x, %w : {x}, {w}) outs(%zero : {y}) -> {y}
        return %y : {y}
    }}
    {{-# dialect_resources: {{builtin: {{w: "0x04000000{data}"}}}} #-}}"""
