"""Small sums that the checks share."""

from dkdc.detector.scan.language import primitive


def smaller(first: int, second: int) -> int:
    return first if first < second else second


def larger(first: int, second: int) -> int:
    return first if first > second else second


def magnitude(value: int) -> int:
    return -value if value < 0 else value


def clamp(value: int, low: int, high: int) -> int:
    return low if value < low else high if value > high else value


def excess(value: int, low: int, high: int) -> int:
    """How far a value lies outside a band. Inside, it is 0 or less."""
    return max(low - value, value - high)


@primitive
def add_product(total: int, weight: int, level: int) -> int:
    return total + weight * level


@primitive
def may_be_outside(value: int, low: int, high: int) -> bool:
    """Like `outside`, but a device may also say so of a value that is just inside."""
    return value < low or value > high


@primitive
def fits_16_bits(value: int) -> bool:
    return value >= -(1 << 15) and value < (1 << 15)


@primitive
def saturate(value: int, bits: int) -> int:
    """The nearest value that a signed integer of this many bits can hold. `bits` must be a constant."""
    return clamp(value, -(1 << (bits - 1)), (1 << (bits - 1)) - 1)
