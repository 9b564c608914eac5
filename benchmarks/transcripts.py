"""Word errors with several people reading at once: the tracks, the microphones and the dry voices, by one recogniser.

Run it with: python -m benchmarks.transcripts
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np

import roomears
from roomears.runtime.transcription.models import DEFAULT_MODEL
from roomears.runtime.transcription.saved import text_in
from roomears.sim import Scenario, render, scenario_of_kind
from roomears.sim.scenario import QUIET_ENDS_S
from roomears.sim.voices import clip_names, load_voice, voice_seconds, voices_in
from roomears.sim.word_errors import WordErrors, cp_word_errors, scripts_of, word_errors


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.transcripts", description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a name or a folder")
    parser.add_argument("--kind", default="office")
    parser.add_argument("--talkers", type=int, nargs="+", default=[2, 3])
    parser.add_argument("--seeds", type=int, nargs="+", default=[501, 502, 503])
    parser.add_argument("--voices", type=Path, help="a folder of English voices, each with its words in a .txt file")
    options = parser.parse_args()
    try:
        scripts = scripts_of(voices_in(options.voices) if options.voices else clip_names(), max(options.talkers))
        with roomears.Recogniser(options.model, "en") as recogniser:
            _measure(options.kind, options.talkers, options.seeds, scripts, recogniser)
    except roomears.InputError as error:
        parser.error(str(error))
    return 0


def reading_at_once(kind: str, seed: int, talkers: int, voices: list[str]) -> Scenario:
    """Each reads their whole voice, from the same moment on."""
    chosen = [voices[at] for at in np.random.default_rng(seed).permutation(len(voices))[:talkers]]
    scenario = scenario_of_kind(kind, seed, max(map(voice_seconds, chosen)) + 2 * QUIET_ENDS_S)
    if talkers > len(scenario.talkers):
        raise roomears.InputError(f"A scene of the kind {kind} has only {len(scenario.talkers)} talkers.")
    parts = [
        {"voice": own, "voice_start_s": 0.0, "turns": [(QUIET_ENDS_S, QUIET_ENDS_S + voice_seconds(own))]}
        for own in chosen
    ]
    readers = [own.model_copy(update=part) for own, part in zip(scenario.talkers, parts, strict=False)]
    return scenario.model_copy(update={"talkers": readers})


def _measure(
    kind: str, counts: list[int], seeds: list[int], scripts: dict[str, str], recogniser: roomears.Recogniser
) -> None:
    dry = cache(lambda voice: word_errors(scripts[voice], text_in(load_voice(voice), recogniser)))
    print("| Talkers | Words | Tracks | Best microphone | Ratio | Each talker's best microphone | Dry voices |")
    print("|---|---|---|---|---|---|---|")
    for talkers in counts:
        sums: defaultdict[str, WordErrors] = defaultdict(WordErrors)
        for seed in seeds:
            scenario = reading_at_once(kind, seed, talkers, list(scripts))
            found = _errors(scenario, [scripts[own.voice] for own in scenario.talkers], recogniser)
            found["dry"] = sum((dry(own.voice) for own in scenario.talkers), WordErrors())
            print(f"seed {seed}:", *(f"{key} {own.rate:.1%}" for key, own in found.items()), file=sys.stderr)
            for key, own in found.items():
                sums[key] += own
        tracks, best, each, clean = (own.rate for own in sums.values())
        figures = f"{tracks:.1%} | {best:.1%} | {tracks / best:.2f} | {each:.1%} | {clean:.1%}"
        print(f"| {talkers} | {sums['tracks'].words} | {figures} |", flush=True)


def _errors(scenario: Scenario, said: list[str], recogniser: roomears.Recogniser) -> dict[str, WordErrors]:
    """One microphone of each node is tried, and the truth picks the best."""
    with tempfile.TemporaryDirectory() as folder:
        scene = render(scenario, folder)
        result, mixture = roomears.separate(scene.rig), scene.mixture()
    transcript = roomears.transcribe(result, recogniser)
    firsts = np.cumsum([0, *(node.mic_count for node in scenario.nodes[:-1])])
    heard = [text_in(mixture[mic], recogniser) for mic in firsts]
    fewest = partial(min, key=lambda errors: errors.count)
    return {
        "tracks": cp_word_errors(said, [transcript.text_of(talker.id) for talker in result.talkers]),
        "microphone": fewest(cp_word_errors(said, [own]) for own in heard),
        "each": sum((fewest(word_errors(text, own) for own in heard) for text in said), WordErrors()),
    }


if __name__ == "__main__":
    sys.exit(main())
