"""Whether the working microphones can do what the user asked for."""

from collections.abc import Sequence

from roomears.common.errors import InputError
from roomears.coordinator.options import Options


def check(options: Options, mics: dict[str, int], troubles: Sequence[str] = ()) -> list[str]:
    """Refuse what these nodes cannot do, with the `troubles` that may have cost them microphones. Returns warnings."""
    try:
        return _check(options, mics)
    except InputError as error:
        raise InputError("\n".join([str(error), *troubles])) from None


def _check(options: Options, mics: dict[str, int]) -> list[str]:
    talkers, largest, total = options.talkers or 1, max(mics.values()), sum(mics.values())
    method, needed = options.chosen, max(talkers, 2)
    if misfit := method.misfit(list(mics.values())):
        raise InputError(f"{misfit} Use the default method.")
    if method.runs == "pair" and talkers > 2:
        raise InputError(
            f"The method {method.name} separates two talkers at a time, and {talkers} were asked for. "
            "Leave out the number, or use the default method."
        )
    if method.runs == "all" and total < needed:
        raise InputError(
            f"The method {method.name} needs at least {needed} working microphones, and there are {total}. "
            "Use the default method."
        )
    if method.runs != "all" and method.name != "cacg" and largest < needed:
        raise InputError(
            f"The method {method.name} needs a node with at least {needed} working microphones, and the largest has "
            f"{largest}. Use the default method."
        )
    if talkers > total and largest == 1:
        raise InputError(f"{talkers} talkers cannot be told apart with {total} working microphone(s). Ask for fewer.")
    if talkers > total and options.output == "filter":
        return [f"Filters cannot separate {talkers} talkers with {total} microphones, so the tracks are masked."]
    return []
