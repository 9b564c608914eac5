"""The check of what all natural-gradient methods are told."""

from roomears.bss import checks
from roomears.dsp.descent import Rule

_MOST_ITERATIONS = 10_000
_LONGEST_STEP = 0.6  # longer steps overshoot until the mixing matrix is singular


def checked_rule(iterations: int, step: float, *, is_scaled: bool) -> Rule:
    count = checks.whole(iterations, "iterations", 0, _MOST_ITERATIONS)
    return Rule(count, checks.number(step, "step", 0, _LONGEST_STEP), bool(is_scaled))
