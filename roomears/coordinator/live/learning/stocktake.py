"""Now and then the last few seconds go through the separator for files, which has spare outputs and counts.

Step by step, talkers who start together end up sharing beams. This sorts them out, and finds those who were missed.
A phantom is a talker who was placed between two real ones, or twice, and whose beam holds only the others' sound.
"""

import numpy as np

from roomears.coordinator.live.learning.bank import ON_TRIAL, Bank
from roomears.coordinator.live.learning.memory import Memory
from roomears.coordinator.live.reel import rows_of
from roomears.coordinator.live.tracking.finder import Finder, Sighting
from roomears.coordinator.live.tracking.tracker import Tracker
from roomears.coordinator.options import MAX_AT_ONCE
from roomears.coordinator.voices import Filtered
from roomears.dsp.activity import speech_power
from roomears.dsp.algebra import multiply, own_blocks
from roomears.dsp.tiles import analyse, synthesise
from roomears.dsp.units import Floats

_SPARE_OUTPUTS = 2
_SURE = 1.5
_LEAST_AGREEMENT = 0.8
_PHANTOM_NOVELTY = 0.4
_SEAT_TRUST = 0.3
_UNSETTLED_S, _LATELY_ASTRAY_S = 9.0, 3.0


def take_stock(memory: Memory, bank: Bank, finder: Finder, tracker: Tracker) -> None:
    length = (memory.spectra.shape[2] - 1) * memory.stft.hop
    audio = synthesise(memory.stft, memory.spectra, length)
    present = [talker for talker in bank.beams.ids if bank.rows[talker].heard_s > memory.start_s + 0.5]
    seeds = synthesise(memory.stft, _seeds(memory, bank, present), length)
    voices = Filtered(audio, seeds[: len(audio)], None, MAX_AT_ONCE, False)
    if not len(voices.nearest):
        return
    by_array = dict(zip(memory.channels.items(), memory.by_node(audio), strict=True))
    sightings = finder.sight_tracks(voices.rough, by_array)
    if sure := [voice for voice, own in enumerate(sightings) if own.sureness > _SURE]:
        spectra = analyse(memory.stft, voices.rough[sure])
        _hand_out(memory, bank, tracker, present, [sightings[voice] for voice in sure], spectra)
    if bank.beams.ids:
        bank.beams.improve()
        bank.reconsider_mics()


def _seeds(memory: Memory, bank: Bank, present: list[int]) -> Floats:
    """Each talker as they are heard now, and what is left at the nodes where most is."""
    beams = bank.beams
    images = multiply(own_blocks(beams.mixing[:, bank.mic_rows()]), beams.outputs)
    left = memory.spectra - multiply(beams.mixing, beams.outputs)
    channels, rising = rows_of(memory.channels), np.argsort(speech_power(left).sum(axis=1) / beams.levels).tolist()
    worst = sorted({channels[row][0]: row for row in rising}.values(), key=rising.index, reverse=True)
    return np.concatenate(
        [images[:, [beams.ids.index(talker) for talker in present]], left[:, worst[:_SPARE_OUTPUTS]]], 1
    )


def _hand_out(
    memory: Memory, bank: Bank, tracker: Tracker, present: list[int], sightings: list[Sighting], spectra: Floats
) -> None:
    now_s, again = memory.stop_s, {}
    talkers = tracker.pair_up(sightings, now_s)
    young = [talker for talker in present if now_s - bank.rows[talker].born_s < _UNSETTLED_S]
    doubted = [own for own in present if own not in talkers.values() and (own in young or tracker.shares_a_seat(own))]
    phantoms = [talker for talker in doubted if bank.novelty(talker, spectra) < _PHANTOM_NOVELTY]
    for voice, sighting in enumerate(sightings):
        talker, track = talkers.get(voice), spectra[:, [voice]].copy()
        speaking = {*present, *talkers.values()}
        if talker is None:
            if tracker.is_taken(sighting, phantoms) or any(sighting.is_beside(sightings[other]) for other in talkers):
                continue
            is_played = tracker.is_beside_echo(sighting.place, sighting.onsets)  # then it gets no id that clients know
            if alike := [own for own in phantoms if (own in tracker.loudspeakers) == is_played]:
                talker = talkers[voice] = alike[0]
                phantoms.remove(talker)
                tracker.reseat(talker, sighting.onsets, 0.0)
                again[talker] = track
        elif talker in young:
            tracker.reseat(talker, sighting.onsets, _SEAT_TRUST)
        if talker in bank.rows:
            if talker in young or now_s - bank.rows[talker].astray_s < _LATELY_ASTRAY_S:
                again[talker] = track
        elif not bank.is_full and (talker is not None or tracker.room_for_one(speaking)):
            talker = talkers[voice] = tracker.welcome(speaking) if talker is None else talker
            bank.beams.add(ON_TRIAL, track, track.shape[2] / 3)
            bank.admit(talker, set(tracker.voices))
            tracker.hear(talker, sighting.onsets, now_s)
    for talker in phantoms:
        tracker.dismiss(talker, is_mistake=now_s - bank.rows[talker].first_s < _UNSETTLED_S)
        bank.drop(talker)
    if again := {talker: track for talker, track in again.items() if talker in bank.rows}:
        bank.start_again(again, _LEAST_AGREEMENT)
