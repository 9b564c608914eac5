"""Finding the voices in one block, by the method that the user chose."""

import numpy as np

from roomears.coordinator import methods
from roomears.coordinator.options import MAX_AT_ONCE, Options
from roomears.coordinator.per_bin import Array, Demixed, Staged
from roomears.coordinator.rounds import Exchange, Rounds
from roomears.coordinator.voices import Filtered, Given, Images, Masked, Voices, is_scant
from roomears.dsp import count
from roomears.dsp.demixer import most_sources
from roomears.dsp.masks import Masks
from roomears.dsp.stft import SHORT
from roomears.dsp.treble import lacks_treble
from roomears.dsp.units import Floats

_FIRST_CLASSES = 6
_SPARE_CLASSES = 2
_NEARLY_ALL = 0.9
_WORTH_WITHOUT_TREBLE = 0.01


class Search:
    """With `one_block`, all of `options.talkers` speak in it. Otherwise that is only the most that a block has.

    `lengths` are those of the nodes' recordings, within the time that is to be heard.
    """

    def __init__(self, rounds: Rounds, options: Options, one_block: bool, lengths: dict[str, int]) -> None:
        self.warnings: list[str] = []
        self._lengths = lengths
        self._rounds, self._options = rounds, options
        self._wanted = options.talkers if one_block else None
        self._classes = max(_FIRST_CLASSES, (options.talkers or 0) + _SPARE_CLASSES)

    def voices(self, block: int, audio: dict[str, Floats], stacked: Floats) -> Exchange[Voices | None]:
        """`stacked` is all of the nodes' audio, in order. None if nobody speaks."""
        if count.is_steady(np.array([own[0] for own in audio.values()])):
            return None
        self._worth = self._worth_of_mics(audio, stacked)
        method = self._options.chosen
        find = self._by_mixture if method.name == "cacg" else self._by_ica if method.runs == "ring" else self._by_bins
        voices = yield from find(block, audio, stacked)
        return voices if len(voices.nearest) else None

    def _worth_of_mics(self, audio: dict[str, Floats], stacked: Floats) -> Floats:
        """A track should have all of the treble, and should not change its sound because a node stops."""
        lengths = np.array([self._lengths[name] for name in audio for _ in audio[name]])
        lasting = np.minimum(lengths / (_NEARLY_ALL * lengths.max()), 1) ** 4
        return np.asarray(np.where(lacks_treble(stacked), _WORTH_WITHOUT_TREBLE, 1) * lasting)

    def _by_mixture(self, block: int, audio: dict[str, Floats], stacked: Floats) -> Exchange[Voices]:
        talkers, arrays = self._options.talkers, any(len(own) > 1 for own in audio.values())
        most = min(len(stacked), MAX_AT_ONCE + _SPARE_CLASSES, max(most_sources(stacked.shape[1]), talkers or 1))
        if not arrays:  # each talker is loudest at their nearest microphone
            return self._filtered(stacked, Masks.of_tracks(SHORT, stacked[:most]))
        if talkers and talkers > len(stacked):
            return Masked(stacked, (yield from self._rounds.angular(block, audio, talkers)), self._worth)
        if is_scant(stacked) and most == 2:  # RR-ICA and the SCT need less sound than a mixture does
            array = Array.largest(audio, self._rounds.geometry.mics)
            start = Demixed(stacked, 2, methods.method("rr-ica"), array.rows, methods.solver("sct"), array)
            return self._improved(stacked, start.at(start.shares.argmax(axis=1)))
        while True:
            classes = min(self._classes, most)
            voices = self._filtered(stacked, (yield from self._rounds.angular(block, audio, classes)))
            if classes == most or len(voices.nearest) + _SPARE_CLASSES <= classes:
                return voices
            del voices
            self._classes = classes + _SPARE_CLASSES  # too few were spare to be sure that nobody was missed

    def _by_ica(self, block: int, audio: dict[str, Floats], stacked: Floats) -> Exchange[Voices]:
        talkers, sizes = self._options.talkers, [len(own) for own in audio.values()]
        if max(sizes) < max(talkers or 0, 2):  # the nodes that are large enough missed this block
            return (yield from self._by_mixture(block, audio, stacked))
        classes = talkers or min(MAX_AT_ONCE, *(size for size in sizes if size > 1))
        masks = yield from self._rounds.ica(block, audio, classes, self._options.solver)
        is_masked = self._options.output == "mask"
        if talkers:
            return Masked(stacked, masks, self._worth) if is_masked else self._filtered(stacked, masks)
        own = self._filtered(stacked, masks)
        found = len(own.nearest)
        if found == classes < len(stacked):  # the smallest array may have had too few outputs for everybody
            counted = yield from self._by_mixture(block, audio, stacked)
            if (found := max(found, len(counted.nearest))) > max(sizes):
                self.warnings.append(_too_many(self._options.chosen, found, max(sizes)))
                return counted
        if found < 2 or (found <= classes and not is_masked):
            return own
        if found != classes:
            masks = yield from self._rounds.ica(block, audio, found, self._options.solver)
        return Masked(stacked, masks, self._worth) if is_masked else self._filtered(stacked, masks)

    def _by_bins(self, block: int, audio: dict[str, Floats], stacked: Floats) -> Exchange[Voices]:
        """These methods must be told the count. A pair can only try two; otherwise the default method counts."""
        array = Array.largest(audio, self._rounds.geometry.mics)
        rows = array.rows if self._options.chosen.runs == "array" else slice(None)
        most = min(len(stacked[rows]), self._options.talkers or MAX_AT_ONCE)
        if most > 1 and (most == self._wanted or most == len(stacked) == 2):
            voices = self._given(stacked, most, rows, array)
            if self._wanted or voices.are_all_talkers(self._options.chosen.runs == "pair"):
                return voices
        counted = yield from self._by_mixture(block, audio, stacked)
        if len(counted.nearest) > most:
            self.warnings.append(_too_many(self._options.chosen, len(counted.nearest), most))
        return self._given(stacked, len(counted.nearest), rows, array) if 1 < len(counted.nearest) <= most else counted

    def _given(self, stacked: Floats, sources: int, rows: slice, array: Array) -> Given:
        options = self._options
        assert options.solver  # only the ring's methods order their bins themselves
        images: Images = (
            Staged(stacked, options.chosen, options.solver, array.mics)
            if options.chosen.runs == "pair"
            else Demixed(stacked, sources, options.chosen, rows, options.solver, array)
        )
        return Given(stacked, images, options.output == "mask", self._worth)

    def _filtered(self, stacked: Floats, masks: Masks) -> Filtered:
        return self._improved(stacked, masks.cut(stacked[masks.nearest_mics(stacked, self._worth)]))

    def _improved(self, stacked: Floats, rough: Floats) -> Filtered:
        options = self._options
        return Filtered(
            stacked, rough, self._wanted, options.talkers or MAX_AT_ONCE, options.output == "mask", self._worth
        )


def _too_many(method: methods.Method, talkers: int, mics: int) -> str:
    return (
        f"The method {method.name} had {mics} microphone(s) for {talkers} talkers, and needs one for each. "
        "Where that was so, the default method separated them."
    )
