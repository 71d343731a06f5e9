"""An address is a pointer that knows its alignment."""

import math
from dataclasses import dataclass, replace

from amdaie_flow.codegen.llvm.types import Value


@dataclass(frozen=True)
class Address:
    """It lies `displacement` bytes past `base`. Adding bytes to an address emits nothing."""

    base: Value
    base_alignment: int
    displacement: int = 0

    @property
    def alignment(self) -> int:
        return math.gcd(self.base_alignment, self.displacement)

    def __add__(self, offset: int) -> "Address":
        return replace(self, displacement=self.displacement + offset)
