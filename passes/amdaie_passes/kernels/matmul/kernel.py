"""A kernel of stage `dispatch`, read as `results = epilogue(lhs @ rhs, epilogue_operands)`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TypeVar

from xdsl.dialects.builtin import AnyFloat, IntegerType, bf16
from xdsl.dialects.linalg.ops import GenericOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.hints import isa

from amdaie_passes.building import type_of
from amdaie_passes.equivalence import fingerprint
from amdaie_passes.kernels.matmul.packed import PackedWeights, dequantize_of
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target import MacShape
from amdaie_passes.target.epilogue_costs import Cost, epilogue_cost, epilogue_stack_bytes
from amdaie_passes.target.matmul_costs import BRANCH_BYTES, MAIN_BYTES, KernelCycles, kernel_cycles
from amdaie_passes.target.weight_costs import WeightCost, unpack_cost
from amdaie_passes.tile import Kernel, Loops, MicroKernel, Operand
from amdaie_passes.weight_formats import BlockFloatFormat, CodeFormat, WeightFormat

_T = TypeVar("_T")

_LEAST_PACKED_SIZE = 256
"""Smaller weights gain less from bfp16 than they lose by not sharing a configuration."""
_NO_COST = WeightCost(0, 0, 0)


class Need(Enum):
    """One tile of the result needs this much of an epilogue's operand."""

    TILE = "tile"
    ROW = "row"
    COLUMN = "column"


@dataclass(frozen=True)
class MatmulOperand:
    operand: Operand
    width: Loops
    """It alone has these loops: M or N."""
    k_contiguous: bool
    is_unsigned: bool

    def oriented(self, across: _T, along_k: _T) -> tuple[_T, _T]:
        """Order a pair as the operand's rows and columns in the host's memory."""
        return (across, along_k) if self.k_contiguous else (along_k, across)


@dataclass(frozen=True, eq=False)
class Matmul(Kernel):
    lhs: MatmulOperand
    rhs: MatmulOperand
    batch: Loops
    depth: Loops
    """These loops make up K."""
    epilogue: GenericOp
    """Its inputs are the accumulator, and then `epilogue_operands`."""
    epilogue_operands: Sequence[Operand]
    results: Sequence[Operand]

    @property
    def operands(self) -> list[Operand]:
        return [self.lhs.operand, self.rhs.operand, *self.epilogue_operands, *self.results]

    @property
    def result_loops(self) -> list[Loops]:
        return [self.batch, self.lhs.width, self.rhs.width]

    @property
    def element_type(self) -> Attribute:
        return self.lhs.operand.type.element_type

    @property
    def accumulator_type(self) -> Attribute:
        return type_of(self.epilogue.inputs[0]).element_type

    @property
    def is_static(self) -> bool:
        return all(operand.type.has_static_shape() for operand in self.operands)

    def need_of(self, operand: Operand) -> Need:
        if not operand.varies_with(self.rhs.width):
            return Need.COLUMN
        return Need.TILE if operand.varies_with(self.lhs.width) else Need.ROW

    @cached_property
    def packed(self) -> PackedWeights | None:
        """Codes stay packed, and bf16 weights are packed where they will be rounded anyway."""
        rhs = self.rhs
        may_round = (
            self.mac_kind == "bfp16"
            and rhs.operand.is_constant
            and rhs.operand.type.has_static_shape()
            and self.lhs.k_contiguous
            and not self.batch
        )
        sizes = self.size(rhs.width), self.size(self.depth)
        if dequantize_of(rhs.operand) or (may_round and min(sizes) >= _LEAST_PACKED_SIZE):
            return PackedWeights(rhs.operand, (rhs.width, self.depth), sizes)
        return None

    @property
    def weight_format(self) -> WeightFormat | None:
        return self.packed.format if self.packed else None

    # The cores' code.

    @cached_property
    def mac_kind(self) -> str:
        """Operands that were rounded to bf16 would lose more in bfp16 than `fast` allows."""
        may_round = self.is_fast and "amdaie.rounded" not in self.function.attributes
        has_bfp16 = self.element_type == bf16 and "bfp16" in self.target.mac_shapes
        return "bfp16" if may_round and has_bfp16 else str(self.element_type)

    @cached_property
    def mac(self) -> MacShape:
        return self.target.mac_shapes[self.mac_kind]

    @cached_property
    def microkernel(self) -> MicroKernel:
        """Codes are unpacked as K x N."""
        layouts = self.lhs.k_contiguous, self.rhs.k_contiguous and not self.packed
        signs = self.lhs.is_unsigned, self.rhs.is_unsigned
        return MicroKernel(self.mac, layouts, signs, self.mac_kind == "bfp16")

    @cached_property
    def microkernel_cycles(self) -> KernelCycles:
        kind = self.mac_kind
        if isinstance(self.weight_format, BlockFloatFormat):
            kind = f"packed {kind}"
        elif kind == "bfp16" and not self.microkernel.k_contiguous[1]:
            kind = f"transposing {kind}"
        return kernel_cycles(self.target, kind)

    @cached_property
    def unpack_cost(self) -> WeightCost:
        format = self.weight_format
        return unpack_cost(self.target, format) if isinstance(format, CodeFormat) else _NO_COST

    @cached_property
    def epilogue_bodies(self) -> list[Block]:
        """Each result has the part of the epilogue that it needs."""
        return [_body_for(self.epilogue, position) for position in range(len(self.results))]

    @cached_property
    def epilogue_cost(self) -> Cost:
        ops = list(self.epilogue.body.ops)[:-1]
        has_floats = any(isa(value.type, AnyFloat) for op in ops for value in op.results)
        to_integers = any(isinstance(r.type.element_type, IntegerType) for r in self.results)
        narrow = all(result.type.element_type == bf16 for result in self.results)
        return epilogue_cost(
            self.target, [op.name for op in ops], has_floats and to_integers, narrow
        )

    @property
    def stack_bytes(self) -> int:
        names = [op.name for op in self.epilogue.body.ops]
        return max(self.microkernel_cycles.stack_bytes, epilogue_stack_bytes(self.target, names))

    # Sharing a configuration.

    @property
    def has_extra_inputs(self) -> bool:
        return bool(self.epilogue_operands)

    def family(self, strategy: ReuseStrategy) -> Hashable:
        operands = self.mac_kind, self.microkernel.k_contiguous, self.weight_format
        if strategy is ReuseStrategy.COMBINE:
            return operands
        # The other strategies put K and the epilogue's operands into the configuration.
        others = tuple((self.need_of(o), o.type.element_type) for o in self.epilogue_operands)
        results = tuple(result.element_bytes for result in self.results)
        return operands, self.size(self.depth), others, results

    @cached_property
    def program(self) -> Mapping[Hashable, int]:
        epilogue = *map(self.need_of, self.epilogue_operands), fingerprint(self.epilogue.body)
        return {
            "main": MAIN_BYTES,
            self.microkernel: self.microkernel_cycles.program_bytes,
            self.weight_format: self.unpack_cost.program_bytes,
            epilogue: BRANCH_BYTES + self.epilogue_cost.program_bytes,
        }


def _body_for(epilogue: GenericOp, position: int) -> Block:
    """Copy the epilogue's body, less whatever only its other results need."""
    source, inputs = epilogue.body.block, len(epilogue.inputs)
    *ops, end = source.ops
    needed: list[Operation] = []
    wanted = {end.operands[position]}
    for op in reversed(ops):
        if wanted.intersection(op.results):
            needed.append(op)
            wanted.update(op.operands)

    block = Block(arg_types=[*source.arg_types[:inputs], source.arg_types[inputs + position]])
    copies: dict[SSAValue, SSAValue] = dict(zip(source.args[:inputs], block.args, strict=False))
    block.add_ops(op.clone(copies) for op in reversed(needed))
    block.add_op(YieldOp(copies[end.operands[position]]))
    return block
