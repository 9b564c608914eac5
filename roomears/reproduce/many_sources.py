"""Thesis 5.5.1 and 5.5.3: locating and separating more sources than microphones."""

from roomears.reproduce.many import by_masks, on_a_pair, on_a_row
from roomears.reproduce.report import Report
from roomears.reproduce.trials import Trials


def run(trials: Trials) -> Report:
    parts = [own.run(trials) for own in (on_a_pair, on_a_row, by_masks)]
    shared = (
        "All sources sound at once, 1 m from the array; where there are seven, one is synthesised music. The states "
        "are RR-ICA's, on frames of 2,048 samples. A source counts as located if a result lies within 4° of it, and "
        "each result serves one source. The thesis's results survive only as captions, so there are no values of its "
        "own to show."
    )
    return Report(
        "\n\n".join([shared, *(own.setting for own in parts)]),
        [claim for own in parts for claim in own.claims],
        [table for own in parts for table in own.tables],
        [plot for own in parts for plot in own.plots],
    )
