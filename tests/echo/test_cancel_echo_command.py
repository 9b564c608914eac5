import numpy as np
import pytest
import soundfile
import soxr
from echo_scenes import room, scene
from typer.testing import CliRunner

from roomears import InputError
from roomears.cli.app import app
from roomears.dsp.units import RATE
from roomears.reproduce.support.loudspeakers import noise, ratio_db
from roomears.reproduce.trials import images


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = scene(1, mics=2)
    soundfile.write("mic.wav", call.mic.T, RATE)
    soundfile.write("ref.wav", np.zeros(100), RATE)
    return lambda line: CliRunner().invoke(app, ["cancel-echo", *line.split()], catch_exceptions=False)


def test_a_short_reference_at_another_rate_is_cancelled_and_the_format_kept(run):
    call = scene(5, mics=2)
    soundfile.write("mic.wav", call.mic.T, RATE, "PCM_24")
    soundfile.write("ref.flac", soxr.resample(call.reference[0, : 7 * RATE // 2], RATE, 44100), 44100)
    ended = run("mic.wav ref.flac --out new/clean.wav")
    output, info = soundfile.read("new/clean.wav")[0].T, soundfile.info("new/clean.wav")
    assert (output.shape, info.samplerate, info.subtype) == (call.mic.shape, RATE, "PCM_24")
    assert call.erle_db(output, 0, 3.4) > 18
    assert np.array_equal(output[:, 4 * RATE + 4000 :], soundfile.read("mic.wav")[0].T[:, 4 * RATE + 4000 :])
    assert "ends after 3.5 s" in ended.stderr


def test_the_treble_is_cancelled_and_kept_with_the_reference_in_the_same_file(run):
    played = noise(np.array([np.arange(3 * 48000) % 2.0]), -20, 1)
    echo, whistle = images(played, room(1))[0], 0.05 * np.sin(2 * np.pi * 15000 / 48000 * np.arange(3 * 48000))
    soundfile.write("all.wav", np.vstack([played, echo + whistle]).T, 48000, "FLOAT")
    run("all.wav all.wav --channels 1 --reference-channels 0 --out clean.flac")
    assert ratio_db(echo, soundfile.read("clean.flac")[0] - whistle) > 25


def test_a_silent_reference_gives_the_same_samples_and_a_warning(run):
    assert "reference is silent" in run("mic.wav ref.wav --out clean.wav").stderr
    assert np.array_equal(*(soundfile.read(own, dtype="int16")[0] for own in ("mic.wav", "clean.wav")))


def test_samples_that_are_not_numbers_count_as_silence(run):
    soundfile.write("mic.wav", np.array([0.5, np.nan, np.inf, -0.5]), RATE, "FLOAT")
    assert "2 samples were not numbers" in run("mic.wav ref.wav --out clean.wav").stderr
    assert soundfile.read("clean.wav")[0].tolist() == [0.5, 0, 0, -0.5]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mic.wav ref.wav --out mic.wav --overwrite", "one of the inputs"),
        ("mic.wav ref.wav --out link.wav --overwrite", "one of the inputs"),
        ("mic.wav ref.wav --out old.wav", "--overwrite"),
        ("mic.wav mic.wav --out clean.wav --reference-channels 1", "both microphone and reference"),
        ("mic.wav ref.wav --out clean.mp3", ".wav or .flac"),
        ("mic.wav ref.wav --out old.wav/clean.wav", "cannot be written"),
        ("mic.wav gone.wav --out clean.wav", "no such file"),
        ("old.wav ref.wav --out clean.wav", "cannot be read as audio"),
        ("mic.wav ref.wav --out clean.wav --channels 2", "has no channel 2"),
        ("mic.wav ref.wav --out clean.wav --channels left", "such as 1,2"),
        ("mic.wav ref.wav --out old.wav --overwrite --tail 9", "0.05 to 2"),
    ],
)
def test_a_mistake_is_explained_and_no_file_is_touched(run, tmp_path, line, words):
    (tmp_path / "old.wav").write_text("earlier work")
    (tmp_path / "link.wav").symlink_to("ref.wav")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=words):
        run(line)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_interruption_keeps_the_old_file(run, tmp_path, monkeypatch):
    def stopped(*_, **__):
        yield np.zeros((2, 10), np.float32)
        raise MemoryError

    (tmp_path / "old.wav").write_text("earlier work")
    monkeypatch.setattr("roomears.runtime.cancel_echo.cancel_blocks", stopped)
    with pytest.raises(MemoryError):
        run("mic.wav ref.wav --out old.wav --overwrite")
    assert (tmp_path / "old.wav").read_text() == "earlier work"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mic.wav", "old.wav", "ref.wav"]
