"""Makes the epilogues of a network's layers short and alike, since all must fit one program."""

from collections.abc import Sequence
from functools import cache

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.evaluation import evaluate
from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.extent import ZERO
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Read, Step, Steps
from amdaie_flow.frontend.reading.structured import element_type, integer_width
from amdaie_flow.frontend.reading.view import View
from amdaie_flow.frontend.recognize.convolution.fixed_point import rounded_dot_at
from amdaie_flow.frontend.recognize.epilogue import Epilogue

_COMMUTATIVE = ("arith.addf", "arith.mulf", "arith.addi", "arith.muli")
_AFFINE = ("arith.addf", "arith.subf", "arith.mulf")
_QUANTIZING = (*_AFFINE, "arith.divf", "arith.addi", "arith.subi")
_SHORTEST_CHAIN = 3


def simplified(epilogue: Epilogue) -> Epilogue:
    """Any new ops go just before the epilogue's last."""
    rewriter = _Rewriter(epilogue)
    with building.before(epilogue.ops[-1]):
        results = {value: rewriter.place_of(place) for value, place in epilogue.results.items()}
    return Epilogue(epilogue.ops, results, rewriter.new)


class _Rewriter:
    def __init__(self, epilogue: Epilogue) -> None:
        self.new = Steps()
        self.place_of = cache(self._rewritten)
        self._old = epilogue.steps
        (self._sums,) = epilogue.computed
        integers = [at for x, at in epilogue.results.items() if integer_width(element_type(x))]
        self._exact = epilogue.steps.needed_by(*integers)

    def _rewritten(self, place: int) -> int:
        step = self._old.all[place]
        if not isinstance(step, Apply):
            return self.new.add(step)
        if dot := rounded_dot_at(self._old.all, place):
            pairs = sorted(dot.pairs, key=lambda pair: not self._has(pair[0], Computed))
            words = [self._word(factor) for pair in pairs for factor in pair]
            return self.new.add(
                Apply("i32", "amdaie.rounded_dot", (*words, self._number(dot.shift)))
            )
        source, chain = self._affine_chain(place)
        if len(chain) >= _SHORTEST_CHAIN:
            return self._folded(source, chain)
        operands = list(step.operands)
        if step.name in _COMMUTATIVE:
            operands.sort(key=lambda operand: not self._has(operand, Computed))
        # Each quantised layer has scales and zero points of its own.
        varies = integer_width(self._sums.type) is not None and step.name in _QUANTIZING
        places = tuple(self._as_operand(at) if varies else self.place_of(at) for at in operands)
        return self.new.add(Apply(step.type, step.name, places, step.predicate))

    def _affine_chain(self, place: int) -> tuple[int, list[tuple[str, int]]]:
        """Gives a value, and the ops with weights that lead on to `place`, as in a batch norm."""
        chain: list[tuple[str, int]] = []
        while isinstance(step := self._old.all[place], Apply) and place not in self._exact:
            if step.name not in _AFFINE or step.type != "f32":
                break
            source, other = step.operands
            if step.name in _COMMUTATIVE and self._is_weight(source):
                source, other = other, source
            if not self._is_weight(other) or not self._has(source, Computed):
                break
            place, chain = source, [(step.name, other), *chain]
        return place, chain

    def _folded(self, source: int, chain: Sequence[tuple[str, int]]) -> int:
        """Has the host work out one factor and one term, once."""
        weights = Steps()
        factor, term = (weights.add(Constant.of(building.literal(n, "f32"))) for n in (1, 0))
        for name, place in chain:
            operand = weights.include(self._old.formula(place))
            term = weights.add(Apply("f32", name, (term, operand)))
            if name == "arith.mulf":
                factor = weights.add(Apply("f32", name, (factor, operand)))
        value, sizes = self.place_of(source), self._sums.views[0].sizes
        for name, place in (("arith.mulf", factor), ("arith.addf", term)):
            formula = weights.formula(place)
            loops = [at for at in range(len(sizes)) if any(_moves(x, at) for x in formula.views)]
            read = self.new.add(Read("f32", evaluate(formula, sizes, loops)))
            value = self.new.add(Apply("f32", name, (value, read)))
        return value

    def _word(self, place: int) -> int:
        """Gives in i32 a factor of 64 bits, which is a constant or an extension."""
        step = self._old.all[place]
        if isinstance(step, Constant):
            return self._number(int(step.value))
        assert isinstance(step, Apply)
        narrow = self._as_operand(*step.operands)
        is_word = self.new.all[narrow].type == "i32"
        return narrow if is_word else self.new.add(Apply("i32", step.name, (narrow,)))

    def _number(self, value: int) -> int:
        return self.new.add(Constant.of(building.literal(value, "i32")))

    def _as_operand(self, place: int) -> int:
        step = self._old.all[place]
        if not isinstance(step, Constant) or step.type not in ("f32", "i32"):
            return self.place_of(place)
        view = evaluate(self._old.formula(place), self._sums.views[0].sizes, [])
        return self.new.add(Read(step.type, view))

    def _steps_behind(self, place: int) -> Sequence[Step]:
        return self._old.formula(place).steps

    def _has(self, place: int, kind: type[Step]) -> bool:
        return any(isinstance(step, kind) for step in self._steps_behind(place))

    def _is_weight(self, place: int) -> bool:
        reads = (step for step in self._steps_behind(place) if isinstance(step, Read))
        return not self._has(place, Computed) and all(is_constant(x.view.root) for x in reads)


def _moves(view: View, dimension: int) -> bool:
    return any(run.stride != ZERO for run in view.dimensions[dimension])
