"""An iree.build pipeline: python examples/iree_build.py --output-dir build --npu npu2"""

from pathlib import Path

from iree.build import cl_arg, entrypoint, iree_build_main
from iree.build.executor import BuildFile

from amdaie_flow.iree_build import compile_for_npu

_NPU = cl_arg("npu", default="npu1", help="npu1 or npu2")
_ARRAY = cl_arg("array", default=None, help="ROWSxCOLS of cores to use")


@entrypoint(description="A linear layer and its ReLU, for the NPU")
def linear_relu(npu: str = _NPU, array: str | None = _ARRAY) -> BuildFile:
    # The source may also be the result of another step, such as fetch_http or onnx_import.
    source = Path(__file__).with_name("linear_relu.mlir")
    return compile_for_npu(name="model", source=source, target=npu, array=array)


if __name__ == "__main__":
    iree_build_main()
