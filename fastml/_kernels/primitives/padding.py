"""Sizes that hold whole vectors, tiles or blocks."""


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit
