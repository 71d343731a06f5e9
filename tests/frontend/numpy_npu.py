"""Runs the front end's output with NumPy in place of the NPU: the kernels' text, as written."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from xdsl.dialects import func, linalg

from amdaie_flow.frontend.messages import HostModule, Kernels, Partition
from amdaie_flow.frontend.process import working_on
from amdaie_flow.frontend.source import read_source
from amdaie_flow.frontend.stage_text import dispatch_stage
from amdaie_flow.options import Options
from amdaie_flow.runtime.arguments import checked_inputs
from amdaie_flow.runtime.blob import Blob
from amdaie_flow.runtime.container import Container
from amdaie_flow.runtime.host import Host
from amdaie_flow.runtime.signature import DTYPES
from amdaie_passes.dialects.amdaie.attention import AttentionOp, LoopRole
from amdaie_passes.dialects.amdaie.convolution import ConvolutionOp
from amdaie_passes.dialects.amdaie.rowwise import RowwiseOp
from amdaie_passes.dialects.amdaie.weights import DequantizeOp
from tests.frontend.plain_runner import PlainRunner

_OPS = {
    **dict.fromkeys(("addf", "addi"), operator.add),
    **dict.fromkeys(("subf", "subi"), operator.sub),
    **dict.fromkeys(("mulf", "muli"), operator.mul),
    **dict.fromkeys(("maximumf", "maxnumf", "maxsi"), np.maximum),
    **dict.fromkeys(("minimumf", "minnumf", "minsi"), np.minimum),
    **dict.fromkeys(("extf", "truncf", "extsi", "trunci", "sitofp", "fptosi"), lambda x: x),
    **dict.fromkeys(("extui", "uitofp"), lambda x: x.view(f"u{x.itemsize}")),
    "divf": operator.truediv,
    "negf": operator.neg,
    "select": np.where,
    "exp": np.exp,
    "tanh": np.tanh,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "absf": np.abs,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "bitcast": lambda x: x.view(np.int32 if x.dtype == np.float32 else np.float32),
    "andi": operator.and_,
    "shrsi": operator.rshift,
    "shrui": lambda x, count: x.view(f"u{x.itemsize}") >> count.view(f"u{x.itemsize}"),
    "ori": operator.or_,
    "xori": operator.xor,
    "roundeven": np.rint,
    "fpowi": np.power,
}
_ORDERS = (operator.gt, operator.ge, operator.lt, operator.le)
_COMPARISONS = {
    "cmpf": dict(enumerate((operator.eq, *_ORDERS, operator.ne), 1))
    | dict(enumerate((operator.eq, *_ORDERS, operator.ne), 8)),
    "cmpi": dict(enumerate((operator.eq, operator.ne, *_ORDERS[2:], *_ORDERS[:2]))),
}


@dataclass
class Row:
    name: str
    kind: str
    placement: str
    reason: str | None
    macs: int


class Model:
    def __init__(self, path, **options):
        source, options = read_source(path), Options(target="npu1", **options)
        with working_on(Partition(source, options, finish=True), source.name) as worker:
            self.module = dispatch_stage(source, worker.receive(Kernels), options)
            self.host = worker.receive(HostModule)
        self.kernels = {op.sym_name.data: op for op in self.module.ops}
        self.signatures = {signature.name: signature for signature in self.host.signatures}

    @cached_property
    def loaded(self):
        return self.load()

    def load(self, parameters=()):
        return PlainRunner(
            Host(Container(Blob(self.host.content)), parameters), self.host.dispatches
        )

    def run(self, function, *inputs):
        """The outputs, and a row for each dispatch that ran."""
        rows = []

        def on_dispatch(dispatch, macs, operands):
            rows.append(
                Row(dispatch.name, dispatch.kind, dispatch.placement, dispatch.reason, macs)
            )
            if dispatch.placement == "npu":
                _run_kernel(self.kernels[dispatch.kernel], operands)

        signature = self.signatures[function]
        return self.loaded.call(signature, checked_inputs(signature, inputs), on_dispatch), rows

    def argument_types(self, row):
        return [str(each) for each in self.kernels[row.name].function_type.inputs]


def _run_kernel(kernel: func.FuncOp, operands):
    arrays = {
        argument: _array(argument.type, operand)
        for argument, operand in zip(kernel.args, operands, strict=True)
    }
    if isinstance(first := kernel.body.block.first_op, AttentionOp):
        _run_attention(first, [arrays[operand] for operand in first.operands])
    elif isinstance(first, RowwiseOp):
        _run_rowwise(first, [arrays[operand] for operand in first.operands])
    elif convolutions := [op for op in kernel.walk() if isinstance(op, ConvolutionOp)]:
        _run_convolution(*convolutions, arrays, arrays[kernel.args[-1]].shape)
        _run_epilogue(convolutions[0].next_op, arrays)
    else:
        if isinstance(first, DequantizeOp):
            arrays[first.result] = _dequantized(first, *(arrays[x] for x in first.operands))
        _run_matmul(kernel, arrays)


def _dequantized(op, codes, *parameters):
    n, k = op.result.type.get_shape()
    codes, count = codes.view(np.uint8).astype(int), 2**op.bits.value.data
    if op.axis is not None:
        nibbles = [codes, codes >> 4][:: 1 if op.high_nibble_first is None else -1]
        shape = [size * (1 + (axis == op.axis)) for axis, size in enumerate(codes.shape)]
        codes = np.stack(nibbles, op.axis + 1).reshape(shape)
    half = 0 if op.is_signed is None else count // 2
    codes = (codes[:n, :k] + half) % count - half
    scales, *offsets = (
        x.astype(float).repeat(op.group_size if x.shape[1] > 1 else k, 1)[:, :k] for x in parameters
    )
    if offsets and op.offset.data == "zero_point":
        return (codes - offsets[0]) * scales
    return codes * scales + sum(offsets)


def _run_convolution(op, arrays, shape):
    def widened(array, is_unsigned):
        return (array if is_unsigned is None else array.view(np.uint8)).astype(float)

    image = widened(arrays[op.image], op.unsigned_image)
    fill = widened(np.asarray(op.fill.value.data).astype(arrays[op.image].dtype), op.unsigned_image)
    lists = (each.get_values() for each in (op.window, op.strides, op.dilations, op.padding))
    for axis, (window, stride, dilation, padding) in zip(
        (1, 3), zip(*lists, strict=True), strict=True
    ):
        at = np.add.outer(np.arange(shape[axis // 2 + 1]) * stride, np.arange(window) * dilation)
        outside = (at < padding) | (at >= padding + image.shape[axis])
        image = image.take(at - padding, axis, mode="clip")
        image[(*[slice(None)] * axis, outside)] = fill
    if op.filter is None:
        sums = (np.sum if op.maximum is None else np.max)(image, (2, 4))
    else:
        filters = widened(arrays[op.filter], op.unsigned_filter)
        sums = np.einsum("nyixjgc,gfijc->nyxgf", image, filters, optimize=True)
    arrays[op.sums] = sums.astype(_dtype(op.sums.type.element_type))


def _run_rowwise(op, arrays):
    def over_loops(array, indices):
        array = array[(*(getattr(each, "value", slice(None)) for each in indices.results), ...)]
        loops = [each.position for each in indices.results if hasattr(each, "position")]
        missing = [loop for loop in range(indices.num_dims) if loop not in loops]
        return np.expand_dims(array.transpose(np.argsort(loops)), missing)

    views, count = list(map(over_loops, arrays, op.maps)), len(op.inputs)
    values = _run_body(op.body.block, np.broadcast_arrays(*views)[:count])
    for view, value in zip(views[count:], values, strict=True):
        view[...] = value


def _run_attention(op, arrays):
    loops = [list(op.loops_of(place)) for place in range(len(arrays))]
    (key_loop,) = op.loops(LoopRole.KEY)
    axes = [*op.loops(LoopRole.BATCH), *op.loops(LoopRole.ROW), key_loop]
    query, key, value = (array.astype(float) for array in arrays[:3])
    scores = np.einsum(query, loops[0], key, loops[1], axes) * op.scale.value.data

    def spread(array, own):
        return np.expand_dims(
            np.einsum(array, own, [loop for loop in axes if loop in own]),
            [axis for axis, loop in enumerate(axes) if loop not in own],
        )

    if op.score_mod is not None:
        masks = [spread(arrays[3].astype(np.float32), loops[3])] if op.mask else []
        (changed,) = _run_body(op.score_mod.block, [scores.astype(np.float32), *masks])
        scores = np.broadcast_to(changed, scores.shape).astype(float)
    if op.query_loop is not None:
        query_loop = op.query_loop.value.data
        queries, keys = scores.shape[axes.index(query_loop)], scores.shape[-1]
        distance = np.arange(keys) - spread(np.arange(queries), [query_loop])
        distance -= keys - queries if op.from_end is not None else 0
        for bound, sign in ((op.keys_before, -1), (op.keys_after, 1)):
            if bound is not None:
                scores = np.where(sign * distance <= bound.value.data, scores, -np.inf)
    row_max = scores.max(-1, keepdims=True, initial=-np.inf)
    with np.errstate(invalid="ignore"):
        terms = np.exp(scores - row_max)
        weights = np.where(row_max == -np.inf, 0, terms / terms.sum(-1, keepdims=True))
    result = np.einsum(weights, axes, value, loops[2], loops[-1])
    if op.nan_if_empty is not None:
        nans = np.where(row_max == -np.inf, np.nan, 0)
        result += np.einsum(nans, axes, np.ones(result.shape), loops[-1], loops[-1])
    arrays[-1][...] = result


def _run_body(block, elements):
    values = dict(zip(block.args, elements, strict=False))
    *body, last = block.ops
    for op in body:
        values[op.results[0]] = _apply(op, [values[each] for each in op.operands])
    return [values[each] for each in last.operands]


def _run_matmul(kernel, arrays):
    product, epilogue = (op for op in kernel.walk() if isinstance(op, linalg.ops.GenericOp))
    casts = {op.operands[0]: op for op in product.body.block.ops if len(op.operands) == 1}
    wide = np.float64 if str(product.outputs[0].type.element_type) == "f32" else np.int64
    arguments = []
    for place, value in enumerate(product.inputs):
        cast = casts.get(product.body.block.args[place])
        array = arrays[value] if cast is None else _apply(cast, [arrays[value]])
        arguments += [array.astype(wide), _loops(product, place)]
    sums = np.einsum(*arguments, _loops(product, 2), optimize=True)
    arrays[product.outputs[0]] = np.asarray(sums).astype(
        _dtype(product.outputs[0].type.element_type)
    )
    _run_epilogue(epilogue, arrays)


def _run_epilogue(epilogue, arrays):
    elements = []
    for place, value in enumerate(epilogue.inputs):
        loops = _loops(epilogue, place)
        missing = tuple(loop for loop in range(len(epilogue.iterator_types)) if loop not in loops)
        ordered = arrays[value].transpose(np.argsort(loops))
        elements.append(np.expand_dims(ordered, missing))
    for output, value in zip(
        epilogue.outputs, _run_body(epilogue.body.block, elements), strict=True
    ):
        arrays[output][...] = value


def _array(memref, operand):
    """Also holds the operand to all that the memref's type promises."""
    assert operand.base.dtype == _dtype(memref.element_type)
    for promised, size in zip(memref.get_shape(), operand.sizes, strict=True):
        assert promised < 0 or promised == size
    strides = [stride * operand.base.itemsize for stride in operand.strides]
    array = np.lib.stride_tricks.as_strided(operand.base[operand.offset :], operand.sizes, strides)
    if "strided" in str(memref):
        assert memref.layout.get_offset() in (None, operand.offset)
        for promised, stride in zip(memref.layout.get_strides(), operand.strides, strict=True):
            assert promised in (None, stride)
    else:
        assert operand.offset == 0 and array.flags.c_contiguous
    return array


def _loops(generic, operand):
    return [result.position for result in generic.indexing_maps.data[operand].data.results]


def _dtype(mlir_type):
    return DTYPES[str(mlir_type)]


def _apply(op, operands):
    name = op.name.partition(".")[2]
    if name == "constant":
        result = op.value.value.data
    elif name == "rounded_dot":
        *factors, shift = (each.astype(np.int64) for each in operands)
        whole, rest = np.divmod(sum(map(operator.mul, factors[::2], factors[1::2])), 1 << shift)
        result = whole + (2 * rest + whole % 2 > 1 << shift)
    elif name == "row_reduce":
        rows = operands[0]
        combine = {"add": np.add, "maximum": np.maximum, "maxnum": np.fmax}[op.combiner.data]
        result = np.broadcast_to(combine.reduce(rows, -1, keepdims=True), rows.shape)
    elif name in _COMPARISONS:
        result = reduce(_COMPARISONS[name][op.predicate.value.data], operands)
    else:
        with np.errstate(all="ignore"):
            result = _OPS[name](*operands)
    return np.asarray(result).astype(_dtype(op.results[0].type))
