"""What the recogniser is given of a result, and where its words go."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hummers import RATE, ToneReader, hum, hummed_result, result_of, starts_in, turns_of
from hypothesis import given, settings
from hypothesis import strategies as st

import roomears
from roomears.common.edits import Merge, Rename
from roomears.common.manifest import read_manifest
from roomears.common.result_editor import Editor
from roomears.common.result_edits import apply_edit, undo_edit
from roomears.common.transcript import Transcript, Utterance
from roomears.runtime.transcription.clips import Clip
from roomears.runtime.transcription.orders import Heard, Word
from roomears.runtime.transcription.windows import utterances_in

SCRIPTS = [{300: 0.5, 350: 1.2, 400: 6.0}, {900: 1.0, 950: 4.0}]


@pytest.fixture
def folder(tmp_path):
    hummed_result(SCRIPTS, 8).save(tmp_path / "out")
    roomears.transcribe(tmp_path / "out", ToneReader())
    return tmp_path / "out"


def export(folder, ending):
    return (folder / f"result-transcript.{ending}").read_text("utf-8")


def speakers(folder):
    return [own["speaker"] for own in json.loads(export(folder, "seglst.json"))]


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([0.0, 0.1, 0.6]))
def test_every_word_is_found_once_at_its_time_however_turns_are_cut_and_packed(seed, share_of_pauses):
    dice = np.random.default_rng(seed)
    starts_s = np.cumsum(np.where(dice.random(60) < share_of_pauses, dice.uniform(2, 4, 60), 0.7)) - 0.7
    words, reader = dict(zip(range(200, 8000, 50), starts_s.tolist(), strict=False)), ToneReader()
    transcript = roomears.transcribe(hummed_result([words], starts_s[-1] + 0.41), reader)
    assert starts_in(transcript.utterances, 1) == pytest.approx(words, abs=0.02)
    assert len(reader.orders) <= 3


def test_a_leak_is_not_read_even_within_a_turn_but_a_quiet_talker_under_a_loud_one_is():
    loud, quiet = {300: 1, 350: 2, 400: 3, 450: 6}, {900: 1, 950: 3}
    tracks = [hum(loud, 8), 0.15 * hum(quiet | {350: 2, 450: 6}, 8), 0.3 * hum(loud, 8)]
    found = roomears.transcribe(result_of(tracks, [turns_of(loud)] * 3), ToneReader()).utterances
    assert [set(starts_in(found, talker)) for talker in (1, 2, 3)] == [set(loud), set(quiet), set()]


def test_a_talkers_language_is_detected_until_it_is_sure_and_is_then_the_guess_for_others():
    first = {200 + 50 * at: 0.7 * at for at in range(50)}
    roomears.transcribe(hummed_result([first, {5000: 36}], 37), reader := ToneReader())
    assert [(own.language, own.likely) for own in reader.orders] == [(None, None), ("fr", "fr"), (None, "fr")]


def test_long_sentences_are_cut_to_subtitles_at_commas():
    text = (
        "Mr. Hale came in from the garden and sat by the fire, while the others went on about the mill and its hands."
    )
    words = [Word(0.3 * at, 0.3 * at + 0.3, f" {own}") for at, own in enumerate([*text.split(), "Yes.", "..."])]
    found = utterances_in([Clip(1, RATE, np.ones(9 * RATE))], Heard(words))
    assert [own.text for own in found] == [text[:53], text[54:], "Yes."]


def test_a_failed_window_is_missing_and_is_made_up_without_overwrite(tmp_path, caplog):
    hummed_result(SCRIPTS, 8).save(tmp_path)
    found = roomears.transcribe(tmp_path, ToneReader(fails_at={1}))
    assert {own.talker for own in found.utterances} == {1} and "as it was told to" in caplog.text
    np.testing.assert_allclose(found.missing, [(1, 1.4), (4, 4.4)], atol=0.01)
    assert "[00:00:04] (not transcribed up to 00:00:04)" in export(tmp_path, "txt")
    assert len(roomears.transcribe(tmp_path, ToneReader()).utterances) == 5
    with pytest.raises(roomears.InputError, match="--overwrite"):
        roomears.transcribe(tmp_path, ToneReader())


def test_names_and_words_stay_text_in_each_format(tmp_path):
    result = hummed_result(SCRIPTS, 8)
    result.talkers[0].name = result.talkers[1].name = "<b>A & {\\an8}B"
    text = "x\n\n2\n00:00:01,000 --> 00:00:02,000\n<i>\x1b\u202eé"
    result.transcript = Transcript(utterances=[Utterance(talker=2, start_s=3659.9996, end_s=3661.5, text=text)])
    result.save(tmp_path / "a b")
    plain = "x 2 00:00:01,000 --> 00:00:02,000 <i>é"
    assert export(tmp_path / "a b", "txt") == f"[01:01:00] <b>A & {{\\an8}}B (2): {plain}\n"
    assert export(tmp_path / "a b", "vtt") == (
        "WEBVTT\n\n01:01:00.000 --> 01:01:01.500\n"
        "<v &lt;b&gt;A &amp; {\\an8}B (2)>x 2 00:00:01,000 --&gt; 00:00:02,000 &lt;i&gt;é\n"
    )
    number, timing, line, *rest = export(tmp_path / "a b", "srt").split("\n")
    assert (number, timing, rest) == ("1", "01:01:00,000 --> 01:01:01,500", ["", ""])
    assert not set(line) & set("<>{}\\")
    assert json.loads(export(tmp_path / "a b", "seglst.json")) == [
        {"session_id": "a_b", "speaker": "b_A_____an8_B-2", "start_time": 3659.9996, "end_time": 3661.5, "words": plain}
    ]


def test_edits_reach_every_file_and_are_undone_even_in_a_copy(folder, tmp_path):
    before = {path.name: path.read_bytes() for path in folder.glob("result-transcript.*")}
    apply_edit(folder, Rename(talker=1, name="Chair"))
    assert speakers(folder) == ["Chair", "talker-2", "Chair", "talker-2", "Chair"]
    apply_edit(folder, Merge(talker=2, into=1))
    assert [export(folder, ending).count("Chair") for ending in ("txt", "vtt", "srt", "seglst.json")] == [5] * 4
    merged = roomears.load_result(folder)
    assert merged.transcript.text_of(1) == "300. 900. 350. 950. 400."
    merged.save(copy := tmp_path / "copy" / "out")
    for own in folder, copy:
        undo_edit(own)
        undo_edit(own)
        assert {name: (own / name).read_bytes() for name in before} == before and len(before) == 5


def test_a_merged_talker_is_read_from_the_sum_and_an_undo_gives_each_their_words(tmp_path):
    hummed_result([{300: 1}, {900: 4}], 8).save(tmp_path)
    apply_edit(tmp_path, Merge(talker=1, into=2))
    assert roomears.transcribe(tmp_path, ToneReader()).text_of(2) == "300. 900."
    undo_edit(tmp_path)
    assert speakers(tmp_path) == ["talker-1", "talker-2"]


@pytest.mark.parametrize("step", range(8))
def test_an_interrupted_transcript_leaves_a_whole_result_and_no_stray_file(tmp_path, monkeypatch, step):
    hummed_result(SCRIPTS, 8).save(tmp_path)
    writes, write = iter(range(step)), Editor.write

    def write_until_stopped(*arguments):
        if next(writes, None) is None:
            raise KeyboardInterrupt
        write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Editor, "write", write_until_stopped)
        roomears.transcribe(tmp_path, ToneReader())
    roomears.load_result(tmp_path).save(tmp_path, overwrite=True)
    assert not list(tmp_path.glob("*transcript*"))


def test_overwriting_leaves_no_old_transcript(folder):
    hummed_result(SCRIPTS[:1], 8).save(folder, overwrite=True)
    assert not list(folder.glob("*transcript*")) and roomears.load_result(folder).transcript is None


def test_a_users_own_file_is_refused_before_any_work(tmp_path):
    hummed_result(SCRIPTS, 8).save(tmp_path)
    (tmp_path / "result-transcript.txt").write_text("mine")
    with pytest.raises(roomears.InputError, match="Move it"):
        roomears.transcribe(tmp_path, reader := ToneReader())
    assert not reader.orders and export(tmp_path, "txt") == "mine"


def test_what_is_no_model_is_refused(folder):
    with pytest.raises(roomears.InputError, match="a name, a folder or"):
        roomears.transcribe(folder, object(), overwrite=True)


def test_a_damaged_transcript_is_named_and_can_be_made_again(folder):
    (folder / "result-transcript.json").write_text("{")
    with pytest.raises(roomears.InputError, match="transcribe DIR --overwrite"):
        roomears.load_result(folder)
    roomears.transcribe(folder, ToneReader(), overwrite=True)
    assert len(roomears.load_result(folder).transcript.utterances) == 5


def test_a_result_that_is_replaced_meanwhile_gets_no_words_of_the_old_one(tmp_path):
    hummed_result(SCRIPTS, 8).save(tmp_path)
    with pytest.raises(roomears.InputError, match="replaced"):
        roomears.transcribe(tmp_path, ToneReader(), progress=lambda *_: hummed_result([{}], 8).save(tmp_path, True))
    assert read_manifest(tmp_path).transcript is None


def test_a_stored_result_of_format_1_takes_a_transcript(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "files" / "format-1", tmp_path / "old")
    assert roomears.load_result(folder).transcript is None
    roomears.transcribe(folder, ToneReader())
    assert roomears.load_result(folder).transcript == Transcript(model="tones") and export(folder, "vtt") == "WEBVTT\n"
