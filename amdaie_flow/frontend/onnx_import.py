"""An ONNX model as MLIR, through IREE's importer."""

import io
from importlib import import_module

from iree.compiler import ir

from amdaie_flow.frontend.diagnostics import shorten
from amdaie_flow.frontend.onnx_shapes import infer_shapes
from amdaie_flow.frontend.source import Source
from amdaie_passes.errors import Error

_OLDEST_OPSET = 17
"""IREE lacks many older forms of ops."""


def import_onnx(source: Source) -> bytes:
    """MLIR bytecode."""
    try:
        onnx = import_module("onnx")
    except ImportError:
        raise Error(
            f"{source.name}: error: this is an ONNX model; install amdaie-flow[onnx] to compile it "
            "directly, or run `iree-import-onnx` on it first"
        ) from None
    importer = import_module("iree.compiler.extras.onnx_importer")
    try:
        model = onnx.load_model_from_string(source.content)
        if any(not each.domain and each.version < _OLDEST_OPSET for each in model.opset_import):
            model = onnx.version_converter.convert_version(model, _OLDEST_OPSET)
        # Before the external weights come in: inference cannot take more than 2 GB.
        infer_shapes(onnx, model)
        onnx.load_external_data_for_model(model, str(source.folder))
        information = importer.ModelInfo(model)
        module = information.create_module(context=ir.Context()).operation
        importer.NodeImporter.define_function(information.main_graph, module).import_all()
    except Exception as error:  # Protobuf, ONNX and the importer each have their own.
        cause = shorten(str(error))
        raise Error(f"{source.name}: error: cannot import this ONNX model: {cause}") from None
    bytecode = io.BytesIO()
    module.write_bytecode(bytecode)
    return bytecode.getvalue()
