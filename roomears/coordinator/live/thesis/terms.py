"""What the ring is asked to do under the thesis's method."""

from roomears.common.states import Array
from roomears.coordinator.live.pacer import BLOCK, Terms
from roomears.coordinator.options import Options

_WINDOW = 8 * BLOCK
_MOST_LAPS, _FEWEST_LAPS, _LAPS_TIMES_CLASSES = 4, 2, 8  # a token grows with the classes


def is_thesis(options: Options) -> bool:
    return options.method == "cwica" and options.output == "mask"


def ica_terms(arrays: dict[str, Array], talkers: int | None) -> Terms:
    """ICA needs a microphone for each class. Its classes are no talkers yet, so their labels are no ids."""
    sizes = [len(mics) for _, mics in arrays.values() if len(mics) > 1] or [2]
    classes = min(talkers, max(sizes)) if talkers else min(sizes)
    able = {name: array for name, array in arrays.items() if len(array[1]) >= classes}
    laps = min(max(_LAPS_TIMES_CLASSES // classes, _FEWEST_LAPS), _MOST_LAPS)
    return Terms("cwica", _WINDOW, [-1 - own for own in range(classes)], able, {}, {}, laps)


def shortfall(sizes: list[int], talkers: int | None) -> str | None:
    """A warning, if nodes with so many working microphones cannot make the masks that were asked for."""
    needed, largest = max(talkers or 0, 2), max(sizes, default=0)
    if not 0 < largest < needed:
        return None
    outcome = f"only {largest} talkers at once get tracks" if largest > 1 else "there are no tracks"
    return (
        f"The method cwica needs a node with at least {needed} working microphones, and the largest has {largest}. "
        f"Until one joins, {outcome}. The default method has no such limit."
    )
