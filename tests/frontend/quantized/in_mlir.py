"""Writes quantised layers in StableHLO as JAX does, and in linalg as people and IREE do."""

import numpy as np
from ml_dtypes import bfloat16

PACKINGS = ("low", "high", "i4", "none")


def _shaped(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def _dense(array):
    if array.dtype == bfloat16:
        return f'dense<"0x{array.tobytes().hex()}">'
    return f"dense<{array.tolist()}>"


class Body:
    """Each value is a name, a shape and an element type."""

    def __init__(self):
        self.lines = []

    def emit(self, text, shape, element):
        self.lines.append(f"%{len(self.lines)} = {text} {_shaped(shape, element)}")
        return f"%{len(self.lines) - 1}", tuple(shape), element

    def hlo(self, op, *operands, shape=None, element=None, rest=""):
        names, types = zip(*((x[0], _shaped(*x[1:])) for x in operands), strict=True)
        text = f"stablehlo.{op} {', '.join(names)}{rest} : ({', '.join(types)}) ->"
        _, own_shape, own_element = operands[0]
        return self.emit(text, own_shape if shape is None else shape, element or own_element)

    def constant(self, array, element, dialect="stablehlo"):
        return self.emit(f"{dialect}.constant {_dense(array)} :", array.shape, element)

    def spread(self, value, shape, dims):
        return self.hlo("broadcast_in_dim", value, shape=shape, rest=f", dims = {list(dims)}")

    def splat(self, number, like):
        return self.spread(self.constant(np.array(number), like[2]), like[1], [])


def _inserted(shape, axis, size):
    return (*shape[: axis + 1], size, *shape[axis + 1 :])


def _hlo_codes(body, layer, shape):
    sign, stored = "i" if layer.is_signed else "ui", layer.stored[0]
    codes = body.constant(stored, f"{sign}{4 if layer.packing == 'i4' else 8}")
    if layer.packing in ("i4", "none"):
        return codes
    axis, order = layer.packed_axis, -1 if layer.packing == "high" else 1
    shift = "shift_right_arithmetic" if layer.is_signed else "shift_right_logical"
    if layer.variant % 2:
        four, single = body.splat(4, codes), _inserted(stored.shape, axis, 1)
        fields = [body.hlo(shift, x, four) for x in (body.hlo("shift_left", codes, four), codes)]
        fields = [body.hlo("reshape", each, shape=single) for each in fields[::order]]
        pairs = _inserted(stored.shape, axis, 2)
        codes = body.hlo("concatenate", *fields, shape=pairs, rest=f", dim = {axis + 1}")
    else:
        codes = body.spread(codes, _inserted(stored.shape, axis, 2), [0, 2 - axis])
        shifts = body.constant(np.array([4, 0][::order]), codes[2])
        codes = body.hlo("shift_left", codes, body.spread(shifts, codes[1], [axis + 1]))
        codes = body.hlo(shift, codes, body.splat(4, codes))
    return body.hlo("reshape", codes, shape=shape)


def stablehlo(body, layer, x):
    axis, (_, scales, offsets) = layer.k_axis, layer.stored
    shape = (layer.k, layer.n) if layer.is_transposed else (layer.n, layer.k)

    def parameter(array):
        element = {"int8": "i8", "uint8": "ui8"}.get(array.dtype.name, "bf16")
        value = body.hlo("convert", body.constant(array, element), element="bf16")
        if isinstance(layer.group, str):
            return body.spread(value, shape, [0, 1])
        value = body.spread(value, _inserted(array.shape, axis, layer.group), [0, 2 - axis])
        padded = [size * (layer.group if at == axis else 1) for at, size in enumerate(array.shape)]
        value = body.hlo("reshape", value, shape=padded)
        return body.hlo("slice", value, shape=shape, rest=f" [0:{shape[0]}, 0:{shape[1]}]")

    weights = body.hlo("convert", _hlo_codes(body, layer, shape), element="bf16")
    if layer.offset == "zero_point":
        weights = body.hlo("subtract", weights, parameter(offsets))
    if not layer.is_after:
        weights = body.hlo("multiply", parameter(scales), weights)
    if layer.offset == "minimum":
        weights = body.hlo("add", weights, parameter(offsets))
    size = layer.m, layer.n
    if layer.variant % 3:
        y = body.hlo(
            "dot_general", x, weights, shape=size, rest=f", contracting_dims = [1] x [{axis}]"
        )
    else:
        rest = f", contracting_dims = [{axis}] x [1]"
        y = body.hlo("dot_general", weights, x, shape=size[::-1], rest=rest)
        y = body.hlo("transpose", y, shape=size, rest=", dims = [1, 0]")
    if layer.is_after:
        y = body.hlo("multiply", y, body.spread(body.constant(scales.ravel(), "bf16"), size, [1]))
    return y


def _generic(body, loops, operands, indices, lines):
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({each})>" for each in indices)
    kinds = ", ".join('"parallel"' if x in indices[-1] else '"reduction"' for x in loops)
    names, types = zip(*((x[0], _shaped(*x[1:])) for x in operands.values()), strict=True)
    arguments = ", ".join(f"%{name}: {value[2]}" for name, value in operands.items())
    text = f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
      ins({", ".join(names[:-1])} : {", ".join(types[:-1])}) outs({names[-1]} : {types[-1]}) {{
      ^bb0({arguments}): {lines} }} ->"""
    return body.emit(text, *[*operands.values()][-1][1:])


def linalg(body, layer, x):
    """One op dequantises by its indexing maps. It is the matmul itself, or comes before it."""
    (codes, scales, offsets), order = layer.stored, -1 if layer.is_transposed else 1
    element, lines, index = "i4" if layer.packing == "i4" else "i8", [], ["n", "k"]
    is_fused, packed = layer.variant % 2, "n" if layer.packs_outputs else "k"
    loops = "mnk" if is_fused else "nk"
    if layer.packing in ("low", "high"):
        index["nk".index(packed)] += " floordiv 2"
        lines.append(f"""
          %at = linalg.index {loops.index(packed)} : index
          %low_bits = arith.index_cast %at : index to i8
          %one = arith.constant 1 : i8
          %odd = arith.andi %low_bits, %one : i8
          %is_high = arith.cmpi {"eq" if layer.packing == "low" else "ne"}, %odd, %one : i8
          %four = arith.constant 4 : i8
          %high = arith.shrui %stored, %four : i8
          %field = arith.select %is_high, %high, %stored : i8
          %code = arith.trunci %field : i8 to i4""")
    code = "%code : i4" if lines else f"%stored : {element}"
    convert = "arith.sitofp" if layer.is_signed else "arith.uitofp"
    lines.append(f"%c = {convert} {code} to bf16")
    if layer.offset == "zero_point":
        lines += [f"%z = {convert} %offset : i8 to bf16", "%d = arith.subf %c, %z : bf16"]
        lines.append("%w = arith.mulf %d, %scale : bf16")
    elif layer.offset == "minimum":
        lines += ["%p = arith.mulf %c, %scale : bf16", "%w = arith.addf %offset, %p : bf16"]
    else:
        lines.append("%w = arith.mulf %c, %scale : bf16")
    grouped = {"tensor": ["0", "0"], "output": ["n", "0"]}.get(layer.group)
    grouped = grouped or ["n", f"k floordiv {layer.group}"]
    operands = {
        "stored": body.constant(codes, element, "arith"),
        "scale": body.constant(scales, "bf16", "arith"),
        "offset": body.constant(offsets, "bf16" if layer.offset == "minimum" else "i8", "arith"),
    }
    indices = [", ".join(each[::order]) for each in (index, grouped, grouped)]
    if not is_fused:
        operands["out"] = body.emit("tensor.empty() :", (layer.n, layer.k), "bf16")
        text = "\n".join([*lines, "linalg.yield %w : bf16"])
        weights = _generic(body, loops, operands, [*indices, "n, k"], text)
        operands, indices, lines = {"w": weights}, ["n, k"], []
    lines.append("""
      %term = arith.mulf %x, %w : bf16
      %sum = arith.addf %total, %term : bf16
      linalg.yield %sum : bf16""")
    zeros = body.emit("arith.constant dense<0.0> :", (layer.m, layer.n), "bf16")
    operands = {"x": x, **operands, "total": zeros}
    return _generic(body, "mnk", operands, ["m, k", *indices, "m, n"], "\n".join(lines))


def write_layers(dialect, path, layers):
    body = Body()
    inputs = [(f"%x{place}", (x.m, x.k), "bf16") for place, x in enumerate(layers)]
    outputs = [dialect(body, *each) for each in zip(layers, inputs, strict=True)]
    arguments = ", ".join(f"{name}: {_shaped(*rest)}" for name, *rest in inputs)
    types = ", ".join(_shaped(*rest) for _, *rest in outputs)
    end = f"return {', '.join(name for name, *_ in outputs)} : {types}"
    path.write_text(
        "\n".join([f"func.func @main({arguments}) -> ({types}) {{", *body.lines, end, "}"])
    )
