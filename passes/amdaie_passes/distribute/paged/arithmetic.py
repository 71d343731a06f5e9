"""Index arithmetic beyond polynomials, which the control code and the cores both have."""

from xdsl.dialects import arith

from amdaie_passes.building import Writer
from amdaie_passes.patterns.polynomial import Index, Polynomial

Number = Index | Polynomial


def least(writer: Writer, left: Number, right: Number) -> Polynomial:
    return Polynomial.of(writer.value(arith.MinSIOp(writer.index(left), writer.index(right))))


def most(writer: Writer, left: Number, right: Number) -> Polynomial:
    return Polynomial.of(writer.value(arith.MaxSIOp(writer.index(left), writer.index(right))))


def quotient(writer: Writer, number: Number, divisor: int) -> Polynomial:
    """Rounded down."""
    if divisor == 1:
        return Polynomial.of(number)
    division = arith.FloorDivSIOp(writer.index(number), writer.index(divisor))
    return Polynomial.of(writer.value(division))
