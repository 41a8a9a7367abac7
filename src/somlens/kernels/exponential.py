"""The exponential of every lane at once, which LLVM would leave to the C library, one by one."""

from typing import Any

from somlens.kernels.compiling import inline
from somlens.kernels.lanes import multiply_add, where

# Beside 1, exp(-40) is lost in the rounding of float64.
NEGLIGIBLE = 40.0


@inline
def exp_minus(x: Any) -> Any:
    """exp(-x) to 13 decimals, for x from 0 up: the series at x / 128, squared seven times."""
    # The terms are paired (Estrin's scheme), since each step of an online map waits for this.
    small = x * (-1 / 128)
    square = small * small
    high = multiply_add(square, 1 / 720, multiply_add(small, 1 / 120, 1 / 24))
    middle = multiply_add(square, high, multiply_add(small, 1 / 6, 1 / 2))
    value = multiply_add(square, middle, small + 1)
    for _ in range(7):
        value = value * value
    return where(x < NEGLIGIBLE, value, 0)
