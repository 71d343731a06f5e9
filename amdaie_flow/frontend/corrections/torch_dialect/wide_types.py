"""Runs an op in a wider type, and converts its results back.

That changes no value of a uint8 op, and only removes roundings from a float one, as PyTorch does.
IREE would round a mean's sum, which overflows f16, and it reads uint8 as signed in the ops listed.
"""

from iree.compiler import ir

from amdaie_flow.frontend.corrections.torch_dialect.rules import decoded
from amdaie_flow.frontend.corrections.torch_dialect.tensor import Tensor, operand, tensor_type
from amdaie_flow.frontend.diagnostics import user_name
from amdaie_flow.frontend.partition.building import before
from amdaie_flow.frontend.reading.structured import nested_ops

_IN_F32 = """
    avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d
    _adaptive_avg_pool2d _adaptive_avg_pool3d mean var std var_mean scatter_reduce
    batch_norm native_batch_norm group_norm native_group_norm layer_norm native_layer_norm rms_norm
    norm frobenius_norm linalg_norm linalg_vector_norm cosine_similarity
    log_softmax _log_softmax logcumsumexp l1_loss mse_loss nll_loss_forward kl_div
    AveragePool GlobalAveragePool LpPool GlobalLpPool Mean Sum
    ReduceMean ReduceL2 ReduceLogSum ReduceLogSumExp LogSoftmax LRN
    BatchNormalization GroupNormalization InstanceNormalization LayerNormalization
    LpNormalization MeanVarianceNormalization RMSNormalization
"""
_IN_I32 = """
    abs sign sum prod max min amax amin aminmax argmax argmin sort argsort topk
    div floor_divide remainder fmod max_pool1d max_pool2d max_pool3d
    Abs Sign ReduceMax ReduceMin ArgMax ArgMin TopK Div Mod MaxPool
"""
_WIDER_TYPES = {name: {"bf16": "f32", "f16": "f32"} for name in _IN_F32.split()} | {
    name: {"ui8": "si32"} for name in _IN_I32.split()
}
_ENDING_IN_DTYPE = ("mean", "linalg_norm", "linalg_vector_norm", "log_softmax", "sum", "prod")


def widen_types(module: ir.Operation) -> None:
    for op in list(nested_ops(module)):
        if op.name == "tosa.avg_pool2d" and str(op.attributes["acc_type"]) == "f16":
            op.attributes["acc_type"] = ir.TypeAttr.get(ir.F32Type.get())
        elif (name := user_name(op)).startswith(("torch.aten.", "onnx.")):
            name = name.removeprefix("torch.").split(".")[1]
            if name in _WIDER_TYPES:
                _widen(op, _WIDER_TYPES[name], ends_in_dtype=name in _ENDING_IN_DTYPE)


def _widen(op: ir.Operation, wider: dict[str, str], *, ends_in_dtype: bool) -> None:
    operands = {place: x for place, x in enumerate(map(Tensor.of, op.operands)) if x is not None}
    results = [x for x in map(Tensor.of, op.results) if x is not None]
    if 0 not in operands or len(results) != len(op.results):
        return
    if not any(each.dtype in wider for each in (*operands.values(), *results)):
        return
    with before(op):
        if ends_in_dtype and decoded(op.operands[-1]) is not None:
            operands[0] = operands[0].to(results[0].dtype)
            op.operands[len(op.operands) - 1] = operand(None)
        for place, tensor in operands.items():
            op.operands[place] = tensor.to(wider.get(tensor.dtype, tensor.dtype)).value
    for result in (each for each in results if each.dtype in wider):
        uses = [(use.owner, use.operand_number) for use in result.value.uses]
        wide = Tensor(result.value, result.shape, wider[result.dtype])
        result.value.set_type(tensor_type(wide.shape, wide.dtype))
        with ir.InsertionPoint.after(op), op.location:
            narrow = wide.to(result.dtype)
        for user, place in uses:
            user.operands[place] = narrow.value
