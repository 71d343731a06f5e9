"""Tells which loop of a linalg op plays which part in a convolution or a pool."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from iree.compiler import ir

from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.reading.structured import Structured, shape_of

_NOT_A_CONVOLUTION = (
    "its windows are not those of a 1-D or 2-D convolution; "
    "write it as one, or unfold the input and use a matmul"
)


class Axis(NamedTuple):
    """The image's `dimension` has the index `output * stride + tap * dilation`."""

    dimension: int | None = None
    output: int | None = None
    tap: int | None = None
    stride: int = 1
    dilation: int = 1


@dataclass(frozen=True)
class Loops:
    """A part that no loop plays is None, and has the size 1."""

    op: Structured
    image: int
    """This numbers the operand that is read through windows."""
    axes: tuple[Axis, Axis]
    batch: int | None
    group: int | None
    channel: int | None
    filter: int | None

    @staticmethod
    def of(op: Structured, image: int, filters: int | None) -> "Loops":
        """A pool has no `filters`. Raises Refusal if the loops are any others."""
        reductions, axes, plain = op.reduction_loops, [], []
        if op.loops[-1] is None or (filters is not None and op.loops[filters] is None):
            raise Refusal(_NOT_A_CONVOLUTION)
        for dimension, index in enumerate(op.maps[image].results):
            terms = _terms(index)
            taps = [loop for loop in terms if loop in reductions]
            match [loop for loop in terms if loop not in taps], taps:
                case [output], [tap]:
                    axes.append(Axis(dimension, output, tap, terms[output], terms[tap]))
                case [output], [] if terms[output] > 1:
                    axes.append(Axis(dimension, output, stride=terms[output]))
                case [], [tap] if filters is None or terms[tap] > 1:
                    axes.append(Axis(dimension, tap=tap, dilation=terms[tap]))
                case ([loop], []) | ([], [loop]):
                    plain.append(loop)
                case [], [] if shape_of(op.operands[image])[dimension] == 1:
                    pass
                case _:
                    raise Refusal(_NOT_A_CONVOLUTION)
        if len(axes) > 2:
            raise Refusal(
                f"the NPU slides windows along one or two axes, and it has {len(axes)}; "
                "write it as a sum of 2-D convolutions"
            )
        in_axes = [loop for axis in axes for loop in axis[1:3] if loop is not None]
        in_filters = set(() if filters is None else op.loops_of_operand(filters)) - {None}
        kept = [loop for loop in plain if loop not in reductions]
        groups = kept[-1:] if filters is None else [loop for loop in kept if loop in in_filters]
        roles = (
            [loop for loop in kept if loop not in groups],
            groups,
            [loop for loop in plain if loop in reductions],
            [loop for loop in in_filters if loop is not None and loop not in plain + in_axes],
        )
        counts = Counter([*in_axes, *(loop for role in roles for loop in role)])
        is_misplaced = any(axis.output in in_filters for axis in axes)
        is_misplaced |= any(loop in reductions for loop in roles[3])
        if is_misplaced or counts != Counter(range(op.loop_count)) or max(map(len, roles)) > 1:
            raise Refusal(_NOT_A_CONVOLUTION)
        if not axes and roles[0] and None not in shape_of(op.operands[image]):
            # The rows of a matmul are one row of pixels, and so share the filters.
            axes.append(Axis(op.loops_of_operand(image).index(roles[0][0]), roles[0].pop()))
        *_, y, x = Axis(), Axis(), *axes
        return Loops(op, image, (y, x), *(role[0] if role else None for role in roles))

    @property
    def of_result(self) -> tuple[int | None, ...]:
        return self.batch, *(axis.output for axis in self.axes), self.group, self.filter

    @property
    def of_filter(self) -> tuple[int | None, ...]:
        return self.group, self.filter, *(axis.tap for axis in self.axes), self.channel

    @property
    def image_dimensions(self) -> tuple[int | None, ...]:
        """Gives the image's dimensions for the batch, y, x, the groups and the channels."""
        indices = self.op.maps[self.image].results
        places = {loop: place for place, index in enumerate(indices) for loop in _terms(index)}
        batch, group, channel = (
            None if loop is None else places[loop]
            for loop in (self.batch, self.group, self.channel)
        )
        return batch, *(axis.dimension for axis in self.axes), group, channel

    def size(self, loop: int | None) -> int:
        """Raises Refusal for a dynamic one."""
        if loop is None:
            return 1
        tensor, dimension = self.op.bounds(loop)[0]
        return static(shape_of(tensor)[dimension])


def static(size: int | None) -> int:
    if size is None:
        raise Refusal("only the batch of a convolution may be dynamic; export it for one size")
    if size == 0:
        raise Refusal("it has no elements")
    return size


def _terms(index: ir.AffineExpr) -> dict[int, int]:
    """Gives each loop's factor in a sum of loops."""
    if isinstance(index, ir.AffineDimExpr):
        return {index.position: 1}
    if isinstance(index, ir.AffineConstantExpr) and index.value == 0:
        return {}
    if isinstance(index, ir.AffineAddExpr):
        return dict(Counter(_terms(index.lhs)) + Counter(_terms(index.rhs)))
    is_scaled = isinstance(index, ir.AffineMulExpr) and isinstance(index.rhs, ir.AffineConstantExpr)
    if is_scaled and index.rhs.value > 0:
        return {loop: factor * index.rhs.value for loop, factor in _terms(index.lhs).items()}
    raise Refusal(_NOT_A_CONVOLUTION)
