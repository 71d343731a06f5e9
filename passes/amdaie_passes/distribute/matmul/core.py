"""What one core does in one pass: sum along K, then send the tail's results out strip by strip."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from amdaie_passes.building import Writer, type_of
from amdaie_passes.dialects.amdaie import Access, AccessOp
from amdaie_passes.distribute.matmul.product import Extent, Product
from amdaie_passes.patterns.polynomial import Index, Polynomial
from amdaie_passes.views import reshaped, window


@dataclass(frozen=True)
class CoreFifos:
    lhs: SSAValue
    rhs: SSAValue
    extras: Sequence[SSAValue]
    sums: SSAValue
    results: SSAValue | None
    """None on a core that sends its sums on."""
    arrivals: SSAValue | None
    """Room for the sums of the core before it on the cascade, if there is one."""


@dataclass(frozen=True)
class CoreProgram:
    product: Product
    multiply: func.FuncOp
    tails: Sequence[func.FuncOp]
    k_steps: SSAValue
    send: func.FuncOp | None
    merge: func.FuncOp | None

    def write(self, writer: Writer, fifos: CoreFifos) -> None:
        sums = writer.value(AccessOp(fifos.sums, Access.NONE), "sums")
        with writer.loop(0, self.k_steps, "k") as step:
            lhs = writer.value(AccessOp(fifos.lhs, Access.READ), "lhs")
            rhs = writer.value(AccessOp(fifos.rhs, Access.READ), "rhs")
            is_first = writer.value(arith.CmpiOp(step, writer.index(0), "eq"), "is_first")
            _call(writer, self.multiply, [lhs, rhs, sums, is_first])

        if self.merge is not None and fifos.arrivals is not None:
            arrivals = writer.value(AccessOp(fifos.arrivals, Access.NONE), "arrivals")
            _call(writer, self.merge, [_flat(writer, sums), arrivals])
        if fifos.results is not None:
            self._finish(writer, sums, fifos.extras, fifos.results)
        elif self.send is not None:
            _call(writer, self.send, [_flat(writer, sums)])

    def _finish(
        self, writer: Writer, sums: SSAValue, fifos: Sequence[SSAValue], results: SSAValue
    ) -> None:
        extras = [writer.value(AccessOp(fifo, Access.READ), "extra") for fifo in fifos]
        for tail in self.tails:
            *parts, result = (type_of(argument) for argument in tail.args)
            with writer.loop(0, type_of(sums).element_count() // parts[0].element_count()) as part:
                inputs = [_part(writer, sums, parts[0], part)]
                for operand, extra, view in zip(
                    self.product.extras, extras, parts[1:], strict=True
                ):
                    is_whole = self.product.extent(operand) is Extent.COLUMN
                    inputs.append(_part(writer, extra, view, 0 if is_whole else part))
                out = writer.value(AccessOp(results, Access.WRITE), "out")
                typed = writer.value(memref.ViewOp(out, writer.index(0), [], result))
                _call(writer, tail, [*inputs, typed])


def _part(writer: Writer, whole: SSAValue, part: MemRefType, number: Index) -> SSAValue:
    return window(writer, whole, part, Polynomial.of(number) * part.element_count())


def _flat(writer: Writer, tile: SSAValue) -> SSAValue:
    return reshaped(writer, tile, [type_of(tile).element_count()])


def _call(writer: Writer, function: func.FuncOp, arguments: Sequence[SSAValue]) -> None:
    writer.add(func.CallOp(function.sym_name.data, arguments, []))
