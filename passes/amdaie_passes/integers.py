"""Round integers, and find their divisors."""

from math import isqrt


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple


def divisors(number: int) -> list[int]:
    """List the divisors, the smallest first."""
    small = [each for each in range(1, isqrt(number) + 1) if number % each == 0]
    return sorted({*small, *(number // each for each in small)})


def largest_divisor(number: int, limit: int) -> int:
    if number <= limit:
        return number
    return next(divisor for divisor in range(limit, 0, -1) if number % divisor == 0)
