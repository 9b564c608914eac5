"""Talkers whose words are tones, and a recogniser that names them. Every word's time is then known exactly."""

import threading

import numpy as np

from roomears.common.result import NodeClock, Result, Talker
from roomears.common.rig import NodeSpec, Rig
from roomears.common.track import Track
from roomears.common.updates import LiveTalker, Update
from roomears.dsp.activity import runs, turns
from roomears.runtime.transcription.orders import Heard, Word
from roomears.runtime.transcription.recogniser import RecogniserError

RATE, WORD_S = 16000, 0.4


def hum(words, seconds):
    """`words` gives each one's start by its pitch, a multiple of 50 Hz."""
    audio, at = np.zeros(round(seconds * RATE), np.float32), np.arange(round(WORD_S * RATE))
    for hz, start_s in words.items():
        audio[round(start_s * RATE) + at] = 0.1 * np.sin(2 * np.pi * hz * at / RATE)
    return audio


def turns_of(words):
    return turns([(start_s, start_s + WORD_S) for start_s in sorted(words.values())])


def result_of(tracks, segments):
    talkers = [Talker(number, Track(), segments=own) for number, own in enumerate(segments, 1)]
    for talker, audio in zip(talkers, tracks, strict=True):
        talker.track.add(0, audio)
    rig = Rig(nodes=[NodeSpec(name="n1")])
    return Result(talkers, [NodeClock("n1", 0, 0)], [], len(tracks[0]) / RATE, rig, None, "cacg", "filter")


def hummed_result(scripts, seconds):
    return result_of([hum(own, seconds) for own in scripts], [turns_of(own) for own in scripts])


def updates(scripts, seconds):
    tracks = [hum(own, seconds) for own in scripts]
    for start_s in np.arange(0, seconds, 0.25).tolist():
        talkers = [
            LiveTalker(
                id=number,
                start_s=start_s,
                audio=track[round(start_s * RATE) :][: RATE // 4],
                speech=[(at_s, at_s + WORD_S) for at_s in words.values() if -WORD_S < at_s - start_s < 0.25],
            )
            for number, (track, words) in enumerate(zip(tracks, scripts, strict=True), 1)
        ]
        yield Update(time_s=start_s + 0.25, talkers=talkers)


def starts_in(utterances, talker):
    """As `hum` takes them. No word may come twice."""
    found = [(int(own.text[:-1]), own.start_s) for own in utterances if own.talker == talker]
    assert len(dict(found)) == len(found)
    return dict(found)


class ToneReader:
    """It fails on the calls in `fails_at`, and waits for `may_answer`."""

    name, language = "tones", None

    def __init__(self, fails_at=()):
        self.orders, self.may_answer = [], threading.Event()
        self._fails_at, self._is_closed = fails_at, False
        self.may_answer.set()

    def hear(self, order):
        self.orders.append(order)
        assert len(order.audio) <= 30 * RATE
        self.may_answer.wait()
        if self._is_closed or len(self.orders) - 1 in self._fails_at:
            raise RecogniserError("as it was told to")
        frames = order.audio[: len(order.audio) // 160 * 160].reshape(-1, 160)
        words = []
        for start_s, end_s in runs(frames.std(axis=1) > 0.01, 0.005, 0.01):
            spectrum = np.abs(np.fft.rfft(order.audio[round(start_s * RATE) : round(end_s * RATE)], RATE))
            words.append(Word(start_s, end_s, f" {round(spectrum.argmax() / 50) * 50}."))
        return Heard(words, "fr", len(words) > 1)

    def close(self):
        self._is_closed = True
        self.may_answer.set()
