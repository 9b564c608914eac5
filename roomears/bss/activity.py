"""Permutation alignment by when each source is active (Sawada, Araki and Makino, 2011). It needs no geometry."""

from numpy.typing import ArrayLike

from roomears.bss import checks
from roomears.dsp.permutation import by_profiles, dominance, standardised
from roomears.dsp.units import Integers


def permutation(
    separated: ArrayLike, mixing: ArrayLike, hz: ArrayLike | None = None, mics: ArrayLike | None = None
) -> Integers:
    """The order (bin, place) in which each source's share of the power rises and falls together in all bins.

    `separated` is (bin, source, frame) and `mixing` (bin, channel, source); `hz` and `mics` are ignored. It starts
    where speech is clearest, near a seventh of the way up the bins, works outwards, and then goes over all bins
    twice more. It is the default method's solver. With few frames whole bands can end up swapped; `cspec` is safer.
    """
    outputs = checks.separated(separated)
    columns = checks.mixing(mixing, bin=len(outputs), source=outputs.shape[1])
    return by_profiles(standardised(dominance(outputs, columns)))
