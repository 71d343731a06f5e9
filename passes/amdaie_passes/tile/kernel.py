"""What the planner knows of a kernel of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr

from amdaie_passes.dialects.hal import target_config, target_of
from amdaie_passes.settings import ReuseStrategy
from amdaie_passes.target import Target
from amdaie_passes.tile.operand import Loops, Operand, static_loop_sizes

CHAINED = "amdaie.chained"
"""A kernel with this is launched along with others, so its operands stay on the device."""

_USUAL_SIZE = 512


@dataclass(frozen=True, eq=False)
class Kernel(ABC):
    """A function of stage `dispatch`, as its kind reads it."""

    function: func.FuncOp

    @property
    @abstractmethod
    def operands(self) -> list[Operand]:
        """The inputs come first, then the results."""

    @abstractmethod
    def family(self, strategy: ReuseStrategy) -> Hashable:
        """Kernels of one kind that agree in this have the same connections under any plan."""

    @property
    @abstractmethod
    def program(self) -> Mapping[Hashable, int]:
        """The bytes of each piece of a core's code. Kernels share pieces with the same key."""

    @property
    def has_extra_inputs(self) -> bool:
        """Tell whether its cores have more inputs than channels."""
        return False

    def obstacle(self, strategy: ReuseStrategy) -> str | None:
        """Say why `packet` or `reprogram` cannot apply, whatever the plan."""
        is_static = all(operand.type.has_static_shape() for operand in self.operands)
        return None if is_static else f"its shape is dynamic, and {strategy.value} fixes it"

    @property
    def limiting_sizes(self) -> str | None:
        """Name what no tiling can make smaller, for the error that no plan fits."""
        return None

    @property
    def name(self) -> str:
        return self.function.sym_name.data

    @cached_property
    def target(self) -> Target:
        return target_of(self.function)

    @cached_property
    def is_fast(self) -> bool:
        return target_config(self.function).get("precision") == StringAttr("fast")

    @property
    def is_chained(self) -> bool:
        return CHAINED in self.function.attributes

    @cached_property
    def usual_sizes(self) -> Mapping[int, int]:
        """Plans assume these sizes of the loops."""
        loops = (loop for operand in self.operands for loop in operand.loops)
        return {loop: self.guess(loop) for loop in loops} | static_loop_sizes(self.operands)

    def guess(self, loop: int) -> int:
        """Guess the size of a loop that only the run knows."""
        return _USUAL_SIZE

    def size(self, group: Loops) -> int:
        return prod(self.usual_sizes[loop] for loop in group)
