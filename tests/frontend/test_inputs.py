"""Files as people have them: the clean file's result, or one short message."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import amdaie_flow
from amdaie_flow.frontend import source
from amdaie_flow.frontend.source import read_source
from amdaie_passes.diagnostics import describe
from tests.frontend.numpy_npu import Model

CORPUS = Path(__file__).parents[2] / "e2e" / "corpus"
CLEAN = CORPUS / "linear_relu_bf16.mlir"
AWKWARD = CORPUS / "awkward"


def message_for(path, **options):
    with pytest.raises(amdaie_flow.Error) as caught:
        amdaie_flow.compile(path, **{"target": "npu1"} | options)
    message = str(caught.value)
    assert "\n" not in message and len(message) < 500
    return message


@pytest.mark.parametrize("name", ["crlf.mlir", "utf8_bom.mlir", "utf16_powershell.mlir"])
def test_saved_elsewhere(name):
    assert read_source(AWKWARD / name).content.strip() == CLEAN.read_bytes().strip()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r", "\r\n", "\r\r\n"])
def test_encodings_and_line_ends(tmp_path, encoding, line_end):
    text = "// café\n" + CLEAN.read_text()
    (path := tmp_path / "model.mlir").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_source(path).content == text.encode()


def test_text_after_a_large_weight_keeps_its_encoding(tmp_path):
    text = f'{CLEAN.read_text()}// "0x{"5A" * 200_000}"\n// modèle 模型\n'
    (path := tmp_path / "model.mlir").write_text(text, "utf-8")
    assert read_source(path).content == text.encode()


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.read_bytes())))
    assert read_source("-").content == CLEAN.read_bytes()


def test_neither_the_form_nor_the_place_of_a_file_changes_the_module(tmp_path):
    (moved := tmp_path / "modèle n° 1.mlir").write_bytes(b"\n\n" + CLEAN.read_bytes())
    bytecode, text = Model(AWKWARD / "bytecode.mlirbc"), Model(moved)
    assert bytecode.host == text.host
    assert bytecode.module.is_structurally_equivalent(text.module)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("empty.mlir", ["the file is empty"]),
        ("truncated.mlir", [".mlir:3:", "ends in the middle of an operation"]),
        ("unknown_dialect.mlir", [".mlir:2:", "'tf.MatMul'", "torch", "stablehlo", "linalg"]),
        ("shape_mismatch.mlir", [".mlir:2:", "96", "128"]),
        ("checkpoint.pt", ["PyTorch checkpoint", "export the model"]),
        ("elided_weights.mlir", ["weight '__auto.constant_96_48", "is missing"]),
        ("absent.mlir", ["No such file"]),
        ("", ["directory"]),
    ],
)
def test_bad_files(name, parts):
    message = message_for(AWKWARD / name)
    assert all(part in message for part in (str(AWKWARD / name), *parts)), message


@pytest.mark.parametrize("is_bytecode", [False, True])
def test_aligned_blobs_and_complex_constants(tmp_path, is_bytecode):
    weights = np.arange(4, dtype=np.float32)
    blob = (np.uint32(4096).tobytes() + weights.tobytes()).hex()
    text = f"""
      func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
        %w = arith.constant dense_resource<w> : tensor<4xf32>
        %i = stablehlo.constant dense<(0.0, 1.0)> : tensor<4xcomplex<f32>>
        %z = stablehlo.complex %x, %w : tensor<4xcomplex<f32>>
        %turned = stablehlo.multiply %z, %i : tensor<4xcomplex<f32>>
        %y = stablehlo.real %turned : (tensor<4xcomplex<f32>>) -> tensor<4xf32>
        return %y : tensor<4xf32>
      }}
      {{-# dialect_resources: {{ builtin: {{ w: "0x{blob}" }} }} #-}}"""
    (path := tmp_path / "model.mlir").write_text(text)
    if is_bytecode:
        opt = Path(sys.executable).with_name("iree-opt")
        path.write_bytes(subprocess.check_output([opt, "--emit-bytecode", path]))
    np.testing.assert_array_equal(Model(path).run("main", weights + 5)[0][0], -weights)


def test_onnx_is_imported():
    rows = Model(AWKWARD / "model.onnx", precision="fast").host.dispatches
    assert "npu" in [row.placement for row in rows]


@pytest.mark.parametrize(
    ("content", "part"),
    [
        (b"module {" * 300 + b"}" * 300, "nested more than 200 deep"),
        (b"// nothing but a comment\n", "the file is empty"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "binary file"),
        (b"\x93NUMPY\x01\0", "NumPy array"),
        (b"module {}", "no public function"),
        (b"ML\xefR\x0d", "cannot read this MLIR bytecode"),
        (
            b"func.func @f(%a: tensor<9999999x9999999xi8>) -> tensor<9999999x9999999xi8> {\n"
            b"  return %a : tensor<9999999x9999999xi8> }",
            ":2:3: error: tensor<9999999x9999999xi8> has more than 2^40 elements",
        ),
        (b"func.func @f(%a: tensor<*xf32>) { return }", "tensor<*xf32> in its signature"),
        # The parser's stack overflows, and brackets of this kind are not counted beforehand.
        (b"!t = " + b"tuple<" * 200_000 + b">" * 200_000, "IREE crashed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(tmp_path, content, part):
    (path := tmp_path / "model.mlir").write_bytes(content)
    message = message_for(path)
    assert message.startswith(str(path)) and part in message


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(source, "MAX_FILE_BYTES", 100)
    assert "the file is larger than" in message_for(CLEAN)


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ({"target": None}, "npu1 or npu2"),
        ({"target": "npu9"}, "npu9"),
        ({"precision": "fastest"}, "exact, fast"),
        ({"connections": "wires"}, "auto, combine, packet, reprogram"),
        ({"array": "4 by 4"}, "ROWSxCOLS"),
        ({"array": "4x8"}, "4x4 cores"),
        ({"min_macs": -1}, "0 or more"),
        ({"parameters": ["absent.irpa"]}, "absent.irpa"),
        ({"iree_flags": ["--iree-no-such-flag"]}, "--iree-no-such-flag"),
    ],
)
def test_bad_options(options, part):
    assert part in message_for(CLEAN, **options)


def test_the_passes_know_the_line_of_the_users_op():
    (kernel,) = Model(CLEAN).kernels.values()
    assert describe(kernel, "error", "why") == f"{CLEAN}:3:10: error: why"
