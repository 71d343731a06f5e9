"""Makes random quantised weights, and runs the ops that read them on one core."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from ml_dtypes import bfloat16

from amdaie_flow.runtime.weight_packing import pack_codes
from amdaie_passes.weight_formats import CodeFormat, Offset
from tests.codegen.one_core import compile_body, memref
from tests.emulator.core.harness import run_core


@dataclass(frozen=True)
class Quantised:
    """An N x K matrix, with the operands and attributes of `amdaie.dequantize`."""

    outputs: int
    depth: int
    bits: int = 4
    group: int | None = 32
    offset: str | None = "minimum"
    is_signed: bool = False
    packed_axis: int | None = None
    high_nibble_first: bool = False
    scale_rows: int | None = None

    @cached_property
    def values(self):
        """The codes as numbers, the scales and the offsets."""
        rng, half = np.random.default_rng(0), 2 ** (self.bits - 1)
        middle = 0 if self.is_signed else half
        codes = rng.integers(middle - half, middle + half, (self.outputs, self.depth))
        shape = self.scale_rows or self.outputs, -(-self.depth // (self.group or self.depth))
        scales = rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape) / half
        zero_points = middle + rng.integers(-3, 4, shape)
        offsets = -zero_points * scales if self.offset == "minimum" else zero_points
        return codes, scales.astype(bfloat16), offsets.astype(bfloat16)

    @cached_property
    def weights(self):
        codes, *numbers = self.values
        scales, offsets = (
            np.repeat(each.astype(float), self.group or self.depth, axis=1)[:, : self.depth]
            for each in numbers
        )
        if self.offset == "minimum":
            return codes * scales + offsets
        return (codes - offsets * (self.offset is not None)) * scales

    @cached_property
    def operands(self):
        codes, scales, offsets = self.values
        if (axis := self.packed_axis) is not None:
            even = np.pad(codes & 15, [(0, size % 2) for size in codes.shape]).swapaxes(0, axis)
            low, high = (even[::2], even[1::2])[:: -1 if self.high_nibble_first else 1]
            codes = (low | high << 4).swapaxes(0, axis)
        return [np.ascontiguousarray(codes).astype(np.int8), scales, offsets][
            : 2 + bool(self.offset)
        ]

    @property
    def format(self):
        depth = 32 if self.group and self.group % 64 else 64
        return CodeFormat(self.bits, depth, self.is_signed, Offset[(self.offset or "none").upper()])

    @property
    def blocks(self):
        codes, *numbers = self.operands
        sources = codes.view(np.uint8), numbers[0].view(np.uint16), numbers[-1].view(np.uint16)
        axis = -1 if self.packed_axis is None else self.packed_axis
        layout = self.group or self.depth, axis, self.high_nibble_first
        packed = pack_codes(*sources, self.outputs, self.depth, *layout, *astuple(self.format))
        return packed.view(np.int8).reshape(-1, self.format.block_bytes)

    @property
    def attributes(self):
        values = {"bits": self.bits, "group": self.group, "packed_axis": self.packed_axis}
        values["offset"] = self.offset and f'"{self.offset}"'
        given = [f"{name} = {value}" for name, value in values.items() if value is not None]
        flags = [name for name in ("is_signed", "high_nibble_first") if getattr(self, name)]
        return f"{{{', '.join(given + flags)}}}"

    @property
    def core_attributes(self):
        sizes = f"bits = {self.bits}, depth = {self.format.depth}"
        return f'{{{sizes}, offset = "{self.offset or "none"}"{", is_signed" * self.is_signed}}}'


def run_op(target, name, attributes, buffers, scalars=(), stack=2048):
    """Run `amdaie.NAME` in a function. Each scalar is a value and a type."""
    types = ", ".join([*map(memref, buffers.values()), *(type for _, type in scalars)])
    names = [*(f"%{each}" for each in buffers), *(f"%s{at}" for at in range(len(scalars)))]
    parameters = ", ".join(map(": ".join, zip(names, types.split(", "), strict=True)))
    operands = ", ".join(names)
    function = f"""func.func private @op({parameters}) {{
        amdaie.{name} ({operands}) {attributes} : {types}
        func.return
    }}"""
    body = [f"%s{at} = arith.constant {value} : {type}" for at, (value, type) in enumerate(scalars)]
    body.append(f"func.call @op({operands}) : ({types}) -> ()")
    before = function.replace("%", "%in_")
    program, used = compile_body(target, "\n".join(body), buffers, before=before, stack=stack)
    return run_core(target, program, used, hardware_floats=True), program
