"""The steps from each NumPy twin to its kernel, which the lessons of the manual quote.

A ladder is a module of this package, named for its lesson. Its `steps()` prepares one job and
returns a list of `Step`, slowest first. Its `check(first, other)` asserts that a step's answer is
the first step's.
"""

from collections.abc import Callable
from typing import NamedTuple


class Step(NamedTuple):
    """One way to do the job: what it adds to the step before, and a call that gives the answer."""

    label: str
    run: Callable[[], object]
    threads: int = 1
