from contextlib import nullcontext

import numpy as np
import pytest
from hummers import ToneReader
from scipy.signal import coherence
from tiny_whisper import whisper_folder

from roomears import InputError
from roomears.reproduce import pages, recognition
from roomears.reproduce.trials import Trials
from roomears.runtime.transcription import models
from roomears.sim.word_errors import scripts_of

pytest.importorskip("rapidfuzz", reason="needs: uv sync --extra transcribe")


def accuracies(report):
    return {(signal, segments): accuracy for signal, segments, *_, accuracy, _ in report.tables[0].rows}


def test_the_output_is_the_reader_and_the_mixture_is_not(monkeypatch, tmp_path):
    """In the recogniser's place is one that knows the words of whatever sounds like the clean reading."""
    readings, read = [], recognition._reading

    def text_in(audio, recogniser, turns):
        hz, shares = coherence(audio[: len(readings[0].audio)], readings[0].audio, 16000, nperseg=4096)
        return readings[0].text if turns and np.mean(shares[(hz > 200) & (hz < 4000)]) > 0.5 else "something else"

    monkeypatch.setattr(recognition, "_reading", lambda *how: readings.append(read(*how)) or readings[0])
    monkeypatch.setattr(recognition, "Recogniser", lambda *_: nullcontext(ToneReader()))
    monkeypatch.setattr(recognition, "text_in", text_in)
    report = recognition.run(trials := Trials(quick=True))
    found = accuracies(report)
    assert len(found) == 10 and all(own == 100 * (signal != "Mixture") for (signal, _), own in found.items())
    assert [claim.holds for claim in report.claims] == [True, True, False, False, True, False]
    assert "recognition.png" in pages.write(tmp_path, "Recognition", report, trials).read_text()


def test_without_the_extra_or_the_voices_words_it_says_what_is_needed(monkeypatch, tmp_path):
    monkeypatch.setattr(models, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"roomears\[transcribe\]"):
        recognition.run(Trials(quick=True))
    with pytest.raises(InputError, match=r"\.txt file"):
        scripts_of([str(tmp_path / "voice.wav")], 1)


@pytest.mark.thorough
def test_the_real_recogniser_reads_the_output_and_not_the_mixture():
    found = accuracies(recognition.run(Trials(quick=True, model=str(whisper_folder()))))
    assert found["Cancelled and separated", "detected"] >= 60 and found["Mixture", "detected"] < 30
