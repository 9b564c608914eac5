"""Whisper's smallest model, through faster-whisper."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from hummers import RATE, ToneReader, hummed_result, result_of
from tiny_whisper import whisper_folder

import roomears
from roomears.cli import main
from roomears.runtime.transcription import models
from roomears.runtime.transcription.orders import Order
from roomears.runtime.transcription.recogniser import Recogniser, RecogniserError
from roomears.sim.voices import load_voice
from roomears.sim.word_errors import WordErrors, cp_word_errors, word_errors

WEATHER = "Here is the weather for the coast."
PLANETS = "Jupiter is the largest planet that circles the sun."
SOUP = "To make the soup, chop two onions and a stick of celery."
LENGTHS_S = {"weather": 2.3, "planets": 3.3, "recipe": 4.0}


@pytest.fixture(scope="module")
def model():
    return whisper_folder()


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["roomears", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


def spoken(seconds, **starts_s):
    """Each voice's first sentence."""
    audio = np.zeros(seconds * RATE, np.float32)
    for voice, start_s in starts_s.items():
        sentence = load_voice(voice)[: round(LENGTHS_S[voice] * RATE)]
        audio[start_s * RATE :][: len(sentence)] = 0.002 * sentence
    return audio


def test_quiet_speech_is_read_at_its_time_and_noise_and_leaks_give_no_words(model, monkeypatch):
    lower = min(os.nice(0) + 1, 19)  # at the lowest, the other tests would leave it no time
    monkeypatch.setattr("roomears.runtime.transcription.recogniser._LOWEST_PRIORITY", lower)
    first, noise = spoken(60, weather=3, planets=50), np.random.default_rng(0).normal(0, 1e-5, 60 * RATE)
    noise[20 * RATE : 23 * RATE] *= 100
    turns = [(3, 5), (20, 23), (50, 53.2)]
    result = result_of([first + noise, 0.2 * first + noise[::-1], noise], [turns, turns[::2], [(30, 40)]])
    with Recogniser(model, "EN", background=True) as recogniser:
        assert os.getpriority(os.PRIO_PROCESS, recogniser._process.pid) == lower
        found = roomears.transcribe(result, recogniser).utterances

        os.kill(recogniser._process.pid, signal.SIGKILL)
        with pytest.raises(RecogniserError, match="process ended"):
            recogniser.hear(silence := Order(np.zeros(RATE, np.float32), "en", None))
        assert recogniser.hear(silence).words == []
        process = recogniser._process
    assert process.poll() is not None
    assert [own.talker for own in found] == [1, 1]
    assert word_errors(f"{WEATHER} {PLANETS}", result.transcript.text_of(1)).count <= 2
    np.testing.assert_allclose([(own.start_s, own.end_s) for own in found], turns[::2], atol=0.5)


def test_separate_writes_the_transcript_in_the_language_that_it_hears(model, command, monkeypatch, tmp_path):
    result = result_of([spoken(5, recipe=0)], [[(0, 4)]])
    monkeypatch.setattr("roomears.runtime.separate.separate", lambda *_, **__: result)
    status, printed = command("separate", "a.wav", "--out", "out", "--transcribe", "--model", model)
    transcript = roomears.load_result("out").transcript
    assert status == 0 and "chop two onions" in printed and word_errors(SOUP, transcript.text_of(1)).rate < 0.2
    assert (transcript.model, transcript.utterances[0].language) == (model.name, "en")
    status, printed = command("transcribe", "out", "--model", model)
    assert status == 2 and "--overwrite" in printed


def test_a_failing_recogniser_costs_no_result_and_transcribe_then_does_each_part(command, monkeypatch, tmp_path):

    class Double(ToneReader, Recogniser):
        def __init__(self, *_, **__):
            ToneReader.__init__(self, fails_at)

    monkeypatch.setattr("roomears.runtime.transcription.recogniser.Recogniser", Double)
    monkeypatch.setattr("roomears.runtime.separate.separate", lambda *_, **__: hummed_result([{300: 1}], 2))
    fails_at = [0]
    status, printed = command("separate", "a.wav", "--out", "out", "--transcribe")
    assert status == 1 and "Run: roomears transcribe out" in printed and roomears.load_result("out").talkers
    hummed_result([{900: 1}], 2).save(later := tmp_path / "out" / "2027-01-15T09-00-00Z")
    fails_at = []
    assert command("transcribe", "out")[0] == 0
    assert [roomears.load_result(part).transcript.text_of(1) for part in ("out", later)] == ["300.", "900."]


@pytest.mark.parametrize("line", ["separate a.wav", "demo --no-console", "simulate office --no-console"])
def test_a_missing_extra_is_refused_before_any_work(command, monkeypatch, tmp_path, line):
    monkeypatch.setattr(models, "find_spec", lambda name: None)
    status, printed = command(*line.split(), "--out", "out", "--transcribe")
    assert status == 2 and "roomears[transcribe]" in printed and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["./tiny", "~/no such model", "/no/where", "a/b/c", "here/tiny"])
def test_what_can_only_be_a_path_is_never_sent_to_the_hub(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    with pytest.raises(roomears.InputError, match="folder"):
        models.located(name)
    assert [models.located(own) for own in ("tiny", "maker/model")] == ["tiny", "maker/model"]


def test_a_wrong_name_model_or_language_is_refused_with_the_fix(model, tmp_path, monkeypatch):
    from roomears.runtime.transcription.orders import Setup
    from roomears.runtime.transcription.whisper import Whisper

    (tmp_path / "model.bin").write_bytes(b"")
    with pytest.raises(roomears.InputError, match="ct2-transformers-converter"):
        Recogniser(tmp_path)
    for setup, fix in (Setup("smal", None, 1), "small"), (Setup(model, "english", 1), " en,"):
        with pytest.raises(roomears.InputError, match=fix):
            Whisper(setup, pytest.fail)


def test_a_name_is_downloaded_only_if_it_is_not_at_hand(model, monkeypatch):
    from roomears.runtime.transcription.whisper import _fetched

    def download(name, local_files_only=False):
        if name == "maker/gone" or (local_files_only and name != "tiny"):
            raise OSError("no such model\nand more")
        return str(model)

    monkeypatch.setattr("faster_whisper.download_model", download)
    told = []
    assert _fetched("tiny", pytest.fail) == _fetched("base", told.append) == model and len(told) == 1
    with pytest.raises(roomears.InputError, match=r"cannot be downloaded: no such model\. Check"):
        _fetched("maker/gone", told.append)


def test_word_errors_are_counted_under_the_best_pairing(model):
    assert word_errors("MISTER HALE HAS TWENTY ONE", "Mr. Hell has 21, yes!") == WordErrors(5, 1, 0, 1)
    assert cp_word_errors(["a b c", "d e"], ["d e", "x", "a c"]) == WordErrors(5, 0, 1, 1)
    assert cp_word_errors(["a b c", "d e"], ["a b c"]).rate == 2 / 5


@pytest.mark.thorough
def test_simulate_prints_and_keeps_the_words(model, tmp_path):
    line = ["simulate", "office", "--seconds", "16", "--out", tmp_path, "--json", "--no-console", "--model", model]
    done = subprocess.run([sys.executable, "-m", "roomears", *line], capture_output=True, text=True, check=True)
    printed = [said["text"] for own in done.stdout.splitlines() for said in json.loads(own)["words"]]
    transcript = roomears.load_result(tmp_path).transcript
    assert not transcript.missing and len(" ".join(printed).split()) > 60
    assert {own.text for own in transcript.utterances} <= set(printed) and len(transcript.utterances) > 5
