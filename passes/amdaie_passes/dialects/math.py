"""xDSL's `math` dialect, with the `math.erfc` that it lacks."""

from xdsl.dialects.math import FloatingPointLikeUnaryMathOperation, Math
from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition, traits_def
from xdsl.traits import Pure, SameOperandsAndResultType


@irdl_op_definition
class ErfcOp(FloatingPointLikeUnaryMathOperation):
    name = "math.erfc"

    traits = traits_def(Pure(), SameOperandsAndResultType())


MATH = Dialect("math", [*Math.operations, ErfcOp], [])
