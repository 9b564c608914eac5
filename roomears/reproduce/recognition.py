"""Thesis 9.5: a reader's words, over a second talker and a television, recognised before and after the system."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np
from matplotlib.figure import Figure

from roomears.bss.echo import cancel_echo
from roomears.common.picture.style import FAINT, INK, TALKER_COLOURS
from roomears.common.rig import NodeSpec, Rig
from roomears.common.transcript import Span
from roomears.dsp import activity
from roomears.dsp.units import RATE, Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support.changing_places import SNR_DB, T60_S, pair, rooms
from roomears.reproduce.support.plots import legend_above
from roomears.reproduce.trials import Trials, images
from roomears.runtime.separate import separate
from roomears.runtime.transcription.clips import pause_within
from roomears.runtime.transcription.recogniser import Recogniser
from roomears.runtime.transcription.saved import text_in
from roomears.sim.voices import load_voice
from roomears.sim.word_errors import WordErrors, plain_words, scripts_of, word_errors

_CLEAN, _MIXTURE, _BOTH, _ECHO_ONLY = "Clean", "Mixture", "Cancelled and separated", "No interferer, cancelled"
_ROOM = "Alone, in the room"
_TRUE, _DETECTED = "true", "detected"
_SPACING_M = 0.1
_ANGLES_DEG = (0, 50, -70, -35)  # the reader, the interferer and the two loudspeakers
_UTTERANCE_S, _PAUSE_S, _SPREAD_DB = (2.0, 6.0), 2.5, 6.0
_LEAST_WORDS = 120
_ABOUT = 5.0  # points of a percentage
_PAPERS = 90.0

Errors = dict[tuple[str, str], WordErrors]  # by signal and segments


@dataclass(frozen=True)
class _Reading:
    audio: Floats
    turns: list[Span]
    text: str


def run(trials: Trials) -> Report:
    with Recogniser(trials.model, "en") as recogniser:
        scripts, errors = scripts_of(trials.voices, 1), defaultdict[tuple[str, str], WordErrors](WordErrors)
        voices = np.random.default_rng(trials.seed).permutation(list(scripts)).tolist()
        for number in count():
            seed, voice = 1000 * trials.seed + number, voices[number % len(voices)]
            reading = _reading(voice, scripts[voice], trials.quick, seed)
            others = Trials(trials.quick, trials.seed, [own for own in trials.voices if own != voice])
            for signal, (audio, detected) in _signals(reading, others, seed).items():
                for segments, turns in (_TRUE, reading.turns), (_DETECTED, detected):
                    errors[signal, segments] += word_errors(reading.text, text_in(audio, recogniser, turns))
            if (words := errors[_CLEAN, _TRUE].words) >= trials.pick(_LEAST_WORDS, 1):
                break
    plot = Plot("recognition", "As figure 9.34. The dashed line is the thesis's 90%.", _bars(errors))
    return Report(_setting(words, recogniser.name), _claims(errors), [_table(errors)], [plot])


def _setting(words: int, model: str) -> str:
    return (
        f"Two microphones {100 * _SPACING_M:g} cm apart, in the room of 9.3 with a T60 of {T60_S} s. A reader in front "
        f"says {words} words, in utterances whose levels vary by {_SPREAD_DB:g} dB either way. A second talker and a "
        "stereo television never stop, and each is as loud as the reader's middle level. The output that is nearest "
        "the front is recognised, as in the thesis. The thesis has 450 digits and an HMM trained in its room; here "
        f"the text is prose, and the recogniser is the Whisper model {model}, which has a voice detector of its own. "
        "Whisper was not trained in this room, so the reader alone in it is added, as the best that is to be had. "
        "The canceller, the separation and the start and end points are roomears's defaults."
    )


def _reading(voice: str, text: str, is_quick: bool, seed: int) -> _Reading:
    """The voice, cut at its pauses and spread out. A quick run takes one utterance, and its share of the words."""
    whole, random = load_voice(voice), np.random.default_rng(seed)
    (shortest, longest), pause = (round(own * RATE) for own in _UTTERANCE_S), np.zeros(round(_PAUSE_S * RATE))
    cuts = [0]
    while len(whole) - cuts[-1] > longest + shortest:
        cuts.append(pause_within(lambda start, stop: whole[start:stop], cuts[-1] + shortest, cuts[-1] + longest))
    utterances = np.split(whole, cuts[1:])[: 1 if is_quick else None]
    words = plain_words(text)
    share = sum(map(len, utterances)) / len(whole)
    pieces: list[Floats] = [pause]
    for own in utterances:
        pieces += [own * 10 ** (random.uniform(-_SPREAD_DB, _SPREAD_DB) / 20), pause]
    edges_s = (np.cumsum([len(own) for own in pieces[:-1]]) / RATE).tolist()
    turns = list(zip(edges_s[::2], edges_s[1::2], strict=True))
    return _Reading(
        np.concatenate(pieces, dtype=np.float32), turns, " ".join(words[: max(round(share * len(words)), 1)])
    )


def _signals(reading: _Reading, others: Trials, seed: int) -> dict[str, tuple[Floats, list[Span]]]:
    """Each with the turns that are detected in it."""
    rest = others.speech(3, len(reading.audio) / RATE, seed)
    played = np.array([[0.8, 0.3], [0.3, 0.8]], np.float32) @ rest[1:] / 2**0.5  # two voices, panned
    room = rooms((_SPACING_M,), others.pick(T60_S, 0.2), _ANGLES_DEG, seed)[0]
    reader, interferer, *echoes = images(np.vstack([reading.audio, rest[0], played]), room)
    noise = np.random.default_rng(seed).normal(0, interferer.std() * 10 ** (-SNR_DB / 20), reader.shape)
    alone = np.asarray(reader + sum(echoes) + noise, np.float32)
    gain = 0.5 / max(np.abs(alone + interferer).max(), np.abs(played).max())
    mixture, alone, played = gain * (alone + interferer), gain * alone, gain * played
    plain = {
        _CLEAN: reading.audio,
        _ROOM: reader[0],
        _MIXTURE: mixture[0],
        _ECHO_ONLY: cancel_echo(alone[:1], played)[0],
    }
    found = {name: (own, activity.turns(activity.runs(activity.speaking(own[None])[0]))) for name, own in plain.items()}
    found[_BOTH] = _front_talker(mixture, played)
    return {name: found[name] for name in (_CLEAN, _ROOM, _MIXTURE, _BOTH, _ECHO_ONLY)}


def _front_talker(mixture: Floats, played: Floats) -> tuple[Floats, list[Span]]:
    mics = pair(_SPACING_M) - pair(0)
    node = NodeSpec(name="pair", mics=mics.tolist(), reference_channels=[2, 3])
    talkers = separate(Rig(nodes=[node]), 2, rate=RATE, audio={node.name: np.vstack([mixture, played])}).talkers
    if not talkers:
        return np.zeros_like(mixture[0]), []
    front = min(talkers, key=lambda own: abs(np.cos(np.radians(own.bearings_deg.get(node.name, 0)))))
    return front.audio, front.segments


def _accuracy(errors: WordErrors) -> float:
    return 100 * (1 - errors.rate)


def _correctness(errors: WordErrors) -> float:
    """Insertions do not count."""
    return 100 * (1 - (errors.substituted + errors.deleted) / errors.words)


def _claims(errors: Errors) -> list[Claim]:
    accuracy = {key: _accuracy(own) for key, own in errors.items()}
    correctness = {key: _correctness(own) for key, own in errors.items()}

    def found(*keys: tuple[str, str]) -> str:
        return "; ".join(
            f"{key[0]}, {key[1]} segments: {accuracy[key]:.0f}% accurate, {correctness[key]:.0f}% correct"
            for key in keys
        )

    mixture, both, echo_only = ((signal, _TRUE) for signal in (_MIXTURE, _BOTH, _ECHO_ONLY))
    mixture_detected, both_detected = (_MIXTURE, _DETECTED), (_BOTH, _DETECTED)
    return [
        Claim(
            "9.5",
            "The mixture is recognised poorly, and the system's output far better.",
            found(mixture, both),
            accuracy[mixture] < accuracy[both] / 2,
        ),
        Claim(
            "9.5",
            "The output's accuracy and correctness come near 90%.",
            found(both, (_ROOM, _TRUE)),
            accuracy[both] >= _PAPERS - _ABOUT,
        ),
        Claim(
            "9.5",
            "With no interferer, cancelling alone does better still.",
            found(echo_only, both),
            accuracy[echo_only] > accuracy[both],
        ),
        Claim(
            "9.5",
            "The detector cannot segment the mixture, so insertions make its accuracy negative.",
            found(mixture_detected),
            accuracy[mixture_detected] < 0,
        ),
        Claim(
            "9.5",
            "The mixture's correctness is the same with either segments.",
            found(mixture, mixture_detected),
            abs(correctness[mixture] - correctness[mixture_detected]) <= _ABOUT,
        ),
        Claim(
            "9.5",
            "Detected segments do worse than true ones on the output too.",
            found(both_detected, both),
            accuracy[both_detected] < accuracy[both],
        ),
    ]


def _table(errors: Errors) -> Table:
    papers = {(_BOTH, _TRUE): "about 90", (_ECHO_ONLY, _TRUE): "higher still", (_MIXTURE, _DETECTED): "negative"}
    rows: list[list[Cell]] = [
        [*key, own.substituted, own.deleted, own.inserted, _correctness(own), _accuracy(own), papers.get(key)]
        for key, own in errors.items()
    ]
    columns = ["Signal", "Segments", "Substituted", "Deleted", "Inserted", "Correctness, %", "Accuracy, %"]
    return Table("Words", [*columns, "The thesis's accuracy, %"], rows)


def _bars(errors: Errors) -> Figure:
    figure = Figure((11, 4), layout="constrained")
    for axes, segments in zip(figure.subplots(1, 2, sharey=True), (_TRUE, _DETECTED), strict=True):
        own = {signal: found for (signal, kind), found in errors.items() if kind == segments}
        for at, (label, measure) in enumerate({"Correctness": _correctness, "Accuracy": _accuracy}.items()):
            places, heights = np.arange(len(own)) + 0.4 * at - 0.2, [measure(found) for found in own.values()]
            bars = axes.bar(places, heights, 0.4, color=TALKER_COLOURS[at], label=label)
            axes.bar_label(bars, fmt="%.0f", label_type="edge")
        axes.axhline(_PAPERS, color=INK, linestyle="--", linewidth=0.8, zorder=0)
        axes.set_xticks(range(len(own)), [signal.replace(", ", ",\n").replace(" and", "\nand") for signal in own])
        axes.set(title=f"{segments.capitalize()} segments", ylabel="%", axisbelow=True)
        axes.margins(y=0.1)
        axes.grid(axis="y", color=FAINT)
    legend_above(figure, axes, 2)
    return figure
