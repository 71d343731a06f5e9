"""Lowers a `tl.kernel` to steps. Elementwise ops stay terms until something needs their tile.

So `tl.sum(tl.exp(s - row_max), 1)` is one loop on a core, and `acc += a @ b` is one call of the
microkernel, in place.
"""

from functools import cache

from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Operation, SSAValue

from amdaie_passes.dialects import tl
from amdaie_passes.kernels.language import terms
from amdaie_passes.kernels.language.axes import Axes
from amdaie_passes.kernels.language.matmuls import MatmulWriter, PreparedMatmul
from amdaie_passes.kernels.language.steps import Fill, Frame, Store
from amdaie_passes.kernels.language.terms import Constant, Read, Slot, Term
from amdaie_passes.kernels.language.writing import StepWriter, oriented
from amdaie_passes.target import Target

_COSTLY = (*terms.APPROXIMATE, "divide")


class Lowering:
    def __init__(self, op: tl.KernelOp, axes: Axes, target: Target, is_fast: bool) -> None:
        self.writer = StepWriter(axes, op)
        self.matmuls = MatmulWriter(self.writer, target, is_fast)
        self._order = {each: number for number, each in enumerate(op.walk())}
        self._assigned = {each.target for each in op.walk() if isinstance(each, tl.AssignOp)}
        self._terms: dict[SSAValue, Term] = {}
        self._variables: dict[SSAValue, Slot] = {}
        self._consumers = cache(self._find_consumers)
        self._block(op.body.block)

    def _frame(self, value: SSAValue) -> Frame:
        return self.writer.axes.frame(tl.shape_of(value))

    def _block(self, block: Block) -> None:
        writer = self.writer
        for op in block.ops:
            writer.origin = op
            match op:
                case tl.TilesOp() if op.is_grid:
                    self._block(op.body.block)
                case tl.TilesOp():
                    targets = (each.target for each in op.walk() if isinstance(each, tl.AssignOp))
                    for target in dict.fromkeys(targets):
                        self._before_changing(target, op)
                    with writer.loop(op.names.data[0].data):
                        self._block(op.body.block)
                case tl.AssignOp():
                    self._before_changing(op.target, op)
                    slot = self._variables[op.target]
                    writer.write(self._terms[op.source], slot, self._frame(op.target))
                case tl.StoreOp():
                    frame = writer.axes.result_frame(shape := tl.shape_of(op.tile))
                    term = writer.before_broadcast(
                        self._terms[op.tile], self._frame(op.tile), frame
                    )
                    writer.add(Store(writer.formula(term, frame), op.memory, shape))
                case tl.MatmulOp() if self._is_added_later(op):
                    pass
                case _:
                    self._define(op.results[0], self._term(op))

    def _define(self, value: SSAValue, term: Term) -> None:
        frame = self._frame(value)
        if value in self._assigned:
            if not self._is_own_slot(value, term):
                term = self.writer.copy(term, frame)
            (read,) = terms.reads(term)
            self._variables[value] = read.slot
        elif self._is_worth_holding(value) and not isinstance(term, Constant):
            term = self.writer.copy(term, oriented(term, frame))
        self._terms[value] = term

    def _is_own_slot(self, value: SSAValue, term: Term) -> bool:
        op = value.owner
        is_computed = isinstance(op, tl.MatmulOp) and not self.matmuls.is_thin(op)
        return is_computed and isinstance(term, Read)

    def _before_changing(self, variable: SSAValue, at: Operation) -> None:
        """Whatever was made from the old value, and is wanted later, has to be computed now."""
        slot = self._variables.get(variable)
        for value, term in self._terms.items():
            is_wanted = any(self._order[use.operation] > self._order[at] for use in value.uses)
            if (
                is_wanted
                and value is not variable
                and any(x.slot is slot for x in terms.reads(term))
            ):
                self._terms[value] = self.writer.copy(term, self._frame(value))

    def _term(self, op: Operation) -> Term:
        writer, (result,) = self.writer, op.results
        element, frame = tl.element_of(result), self._frame(result)
        match op:
            case tl.ConstantOp():
                return Constant(op.number, element)
            case tl.SizeOp():
                size = writer.new(i32, ())
                writer.add(Fill(size.slot, result))
                return size
            case tl.LoadOp():
                return writer.load(op.memory, tl.shape_of(result), element)
            case tl.ViewOp():
                rank, order = len(tl.shape_of(op.source)), list(enumerate(op.order))
                places = {old - rank: new - len(order) for new, old in order if old != tl.NEW_AXIS}
                return terms.moved(self._terms[op.source], places)
            case tl.ReduceOp():
                place, source = op.axis - len(tl.shape_of(result)), self._terms[op.source]
                return writer.reduce(op.combiner.data, source, self._frame(op.source), place)
            case tl.MatmulOp() if self.matmuls.is_thin(op):
                return self.matmuls.as_reduction(op, self._terms[op.lhs], self._terms[op.rhs])
            case tl.MatmulOp():
                return self._sum_of_matmuls(op, [op], None)
        assert isinstance(op, tl.MapOp)
        if matmuls := [x.owner for x in op.arguments if x not in self._terms]:
            addend = next((self._terms[x] for x in op.arguments if x in self._terms), None)
            return self._sum_of_matmuls(
                op, [x for x in matmuls if isinstance(x, tl.MatmulOp)], addend
            )
        operands = [
            writer.before_broadcast(self._terms[each], self._frame(each), frame)
            for each in op.arguments
        ]
        if op.function.data == "convert":
            return terms.converted(operands[0], element)
        return terms.apply(op.function.data, element, *operands)

    # A matmul that is added to something accumulates onto it.

    def _is_added_later(self, op: tl.MatmulOp) -> bool:
        user = op.result.get_user_of_unique_use()
        if not (isinstance(user, tl.MapOp) and user.function.data == "add"):
            return False
        between = list(self._order)[self._order[op] : self._order[user]]
        return (
            user.result.type == op.result.type
            and user.parent is op.parent
            and not self.matmuls.is_thin(op)
            and not any(isinstance(each, tl.AssignOp | tl.TilesOp) for each in between)
        )

    def _sum_of_matmuls(
        self, op: Operation, matmuls: list[tl.MatmulOp], addend: Term | None
    ) -> Term:
        (result,), frame = op.results, self._frame(op.results[0])
        prepared = [
            self.matmuls.prepare(x, self._terms[x.lhs], self._terms[x.rhs]) for x in matmuls
        ]
        total = self._in_place(op, prepared) or self.writer.new(tl.element_of(result), frame)
        for matmul in prepared:
            if addend is not None:
                self.writer.write(addend, total.slot, frame)
            self.matmuls.add(matmul, total.slot, from_zero=addend is None)
            addend = total
        return total

    def _in_place(self, op: Operation, prepared: list[PreparedMatmul]) -> Read | None:
        """Give the variable that the result is assigned to next, if the MACs can write it."""
        result: SSAValue = op.results[0]
        while isinstance(copy := result.get_user_of_unique_use(), tl.MapOp) and copy is op.next_op:
            if copy.function.data != "convert" or copy.result.type != result.type:
                return None
            op, result = copy, copy.result
        assign = result.get_user_of_unique_use()
        if (
            not isinstance(assign, tl.AssignOp)
            or assign is not op.next_op
            or assign.source is not result
        ):
            return None
        variable = self._terms[assign.target]
        if not isinstance(variable, Read) or not all(
            self.matmuls.can_add(x, variable.slot) for x in prepared
        ):
            return None
        self._before_changing(assign.target, assign)
        return variable

    # A costly value that several steps use, or that a loop does, is computed once.

    def _is_worth_holding(self, value: SSAValue) -> bool:
        op = value.owner
        if not (isinstance(op, tl.MapOp) and op.function.data in _COSTLY):
            return False
        consumers = self._consumers(value)
        return len(consumers) > 1 or any(each.parent is not op.parent for each in consumers)

    def _find_consumers(self, value: SSAValue) -> frozenset[Operation]:
        """Give the ops whose steps would each compute the value."""
        found: set[Operation] = set()
        for user in (use.operation for use in value.uses):
            is_fused = isinstance(user, tl.MapOp | tl.ViewOp) and not (
                user.result in self._assigned or self._is_worth_holding(user.result)
            )
            found |= self._consumers(user.results[0]) if is_fused else {user}
        return frozenset(found)
