"""Finding rigs, what counts as finished, and the table. No job runs here."""

import os
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest
from batch_parts import read_summary
from hypothesis import given
from hypothesis import strategies as st

import roomears
from roomears.common import picture
from roomears.common.edits import Rename
from roomears.common.errors import InputError
from roomears.common.result import NodeClock, Result, Talker, load_result
from roomears.common.result_edits import apply_edit, wait_for_pictures
from roomears.common.track import Track
from roomears.runtime.batch import cluster
from roomears.runtime.batch.corpus import find_rigs, names_for
from roomears.runtime.batch.receipt import Order, publish, stamp_inputs, standing
from roomears.runtime.batch.recipe import Recipe
from roomears.runtime.batch.summary import Row, Summary

RIG = '[[node]]\nname = "n1"\nfile = "n1.wav"\n'
RECIPE = Recipe(None, "cacg", None, "filter", True, None, None)


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(picture, "save_picture", lambda result, path: path.write_bytes(b"picture"))
    monkeypatch.setattr("roomears.common.result_edits._redraw", lambda folder: None)


def write(path, text=RIG):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def made_up(rig, method="cacg"):
    talkers = [Talker(1, Track(), segments=[(0.0, 0.01)])]
    return Result(talkers, [NodeClock("n1", 0, 0)], [], 0.01, roomears.load_rig(rig), None, method, "filter")


def finish(order):
    staged = order.folder.parent / ".staged"
    made_up(order.rig).save(staged)
    publish(order, stamp_inputs(order.rig), staged)


@pytest.fixture
def order(tmp_path):
    write(tmp_path / "corpus/a/n1.wav", "sound")
    order = Order(write(tmp_path / "corpus/a/rig.toml"), tmp_path / "out/a", RECIPE.described(), overwrite=False)
    finish(order)
    return order


def name_a_talker(order):
    apply_edit(order.folder, Rename(talker=1, name="Host"))
    wait_for_pictures()


def retouch_a_track(order):
    with (order.folder / "talker-1.wav").open("r+b") as file:
        file.seek(-2, os.SEEK_END)
        file.write(b"\1\1")


def test_a_search_finds_each_rig_once_and_nothing_else(tmp_path):
    for name in ("a/rig.toml", "a/placed.toml", "day 2/[x]*/rig.toml", ".cache/rig.toml"):
        write(tmp_path / name)
    write(tmp_path / "broken/rig.toml", "?")
    write(tmp_path / "typo.toml", f"{RIG}position = [1,")
    write(tmp_path / "pyproject.toml", "[project]")
    write(tmp_path / "a/scenario.toml", f"seconds = 3\n{RIG}")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "b").mkdir()
    (tmp_path / "b/rig.toml").symlink_to(tmp_path / "a/rig.toml")  # one rig for many takes
    found = find_rigs([tmp_path, tmp_path / "b/../a/rig.toml"], pytest.fail)
    assert set(found) == {"a", "a-placed", "b", "broken", "day 2-[x]*", "typo"}
    assert list(find_rigs([tmp_path / "b/rig.toml"], pytest.fail)) == ["b"]


_PART = st.sampled_from(["a", "A", "a-a", "é", "e\u0301", "a\n", "a\udcff", "...", "summary.csv", "é" * 120])


@given(st.sets(st.tuples(st.lists(_PART, max_size=2).map(tuple), st.just("rig") | _PART), min_size=8, max_size=40))
def test_every_rig_gets_a_folder_of_its_own(places):
    names = names_for([Path("/corpus", *folders, f"{stem}.toml") for folders, stem in places], Path("/corpus"))
    assert len({unicodedata.normalize("NFC", name.casefold()) for name in names}) == len(places)
    for name in names:
        assert name.isprintable() and len(name.encode()) < 255
        assert not name.startswith(".") and name != "summary.csv"


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        ([], {}, "no inputs"),
        (["nowhere"], {}, "no such file"),
        (["out"], {}, "holds no rig"),
        (["corpus/a/n1.wav"], {}, "is not a rig"),
        (["corpus"], {"method": "cagc"}, "Did you mean"),
        (["corpus"], {"jobs": 0}, "jobs should"),
        (["corpus"], {"timeout_s": float("nan")}, "timeout should"),
        (["corpus"], {"scheduler": ""}, "not a scheduler's address"),
        (["corpus"], {"scheduler": "tcp://127.0.0.1"}, "not a scheduler's address"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(order, tmp_path, inputs, options, words):
    with pytest.raises(InputError, match=words):
        roomears.batch([tmp_path / name for name in inputs], tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_a_finished_result_is_skipped_even_in_a_copy_of_everything(order, tmp_path):
    for name in ("corpus", "out"):
        shutil.copytree(tmp_path / name, tmp_path / "copy" / name, copy_function=shutil.copy)
    (row,) = roomears.batch(tmp_path / "copy/corpus", tmp_path / "copy/out")
    assert (row.status, row.talkers, row.message) == ("skipped", 1, "")


@pytest.mark.parametrize(
    "change", [{"talkers": 2}, {"method": "cwica"}, {"output": "mask"}, {"ring": False}, {"model": "tiny"}]
)
def test_a_result_of_other_options_is_not_finished(order, change):
    assert standing(order).is_finished
    found = standing(replace(order, recipe=replace(RECIPE, **change).described()))
    assert not found.is_finished and next(iter(change)) in found.note


def test_the_users_method_is_known_by_its_text(tmp_path):
    recipe = replace(RECIPE, method=f"{write(tmp_path / 'mine.py', 'def demix(x, n): return 1')}:demix")
    before = recipe.described()
    assert recipe.described() == before
    write(tmp_path / "mine.py", "def demix(x, n): return 2")
    assert recipe.described() != before


@pytest.mark.parametrize(("name", "text"), [("n1.wav", "other"), ("rig.toml", RIG.replace('"n1"', '"n2"'))])
def test_a_changed_input_is_seen_though_its_size_and_time_are_the_same(order, name, text):
    before = (path := order.rig.with_name(name)).stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # the file system's clock ticks slowly
        write(path, text)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not standing(order).is_finished


def test_a_result_that_lost_a_file_is_made_again(order):
    (order.folder / "talker-1.wav").unlink()
    assert "talker-1.wav was missing" in standing(order).note
    finish(order)
    assert standing(order).is_finished


@pytest.mark.parametrize("edit", [name_a_talker, retouch_a_track])
def test_an_edited_result_is_finished_and_is_never_replaced(order, edit):
    edit(order)
    before = {path: path.read_bytes() for path in order.folder.iterdir()}
    assert standing(order).is_finished
    for other in (replace(order, overwrite=True), replace(order, recipe=order.recipe | {"talkers": 2})):
        with pytest.raises(InputError, match="has been edited"):
            finish(other)  # as if the edit had come while the job ran
        shutil.rmtree(order.folder.parent / ".staged")
    assert {path: path.read_bytes() for path in order.folder.iterdir()} == before


def test_a_result_that_was_saved_over_a_batchs_is_a_strangers(order):
    made_up(order.rig).save(order.folder, overwrite=True)
    with pytest.raises(InputError, match="no batch made"):
        standing(order)
    assert not standing(replace(order, overwrite=True)).is_finished
    name_a_talker(order)
    with pytest.raises(InputError, match="edited result"):
        standing(replace(order, overwrite=True))
    assert load_result(order.folder).talkers[0].name == "Host"


def test_a_result_that_was_copied_over_a_batchs_is_not_finished(order, tmp_path):
    made_up(order.rig, "cwica").save(tmp_path / "other")
    shutil.copytree(tmp_path / "other", order.folder, dirs_exist_ok=True)
    with pytest.raises(InputError, match="copied over"):
        standing(order)


def test_another_corpus_does_not_replace_results_of_the_same_name(order, tmp_path):
    write(tmp_path / "second/a/n1.wav", "other sound")
    (row,) = roomears.batch(write(tmp_path / "second/a/rig.toml"), tmp_path / "out")
    assert row.status == "failed" and "another rig" in row.message
    assert standing(order).is_finished


def test_a_second_batch_is_kept_out_of_the_folder(order, tmp_path):
    def again(*_):
        roomears.batch(order.rig, tmp_path / "out")

    with pytest.raises(InputError, match="another batch"):
        roomears.batch(order.rig, tmp_path / "out", progress=again)


def test_the_table_keeps_text_as_text_and_never_replaces_the_users_edits(tmp_path):
    summary = Summary(tmp_path, tmp_path / "seal")
    names = ["=1+1", "007", 'a,"b";é']
    rows = [Row(tmp_path / "\udcff.toml", tmp_path / name, "failed", message=f"\t@{name}\n") for name in names]
    summary.write(rows)
    summary.write(rows)
    table = read_summary(tmp_path)
    assert [row["result"] for row in table.values()] == [f"./{name}" for name in names]
    assert [row["message"] for row in table.values()] == [f"'@{name}" for name in names]
    write(tmp_path / "summary.csv", "my notes")
    summary.write(rows)
    assert [path.read_text() for path in tmp_path.glob("summary-*")] == ["my notes"]
    assert read_summary(tmp_path) == table


@pytest.mark.parametrize(
    ("jobs", "rigs", "gigabytes", "shares"),
    [(None, 99, 64, (8, 1)), (None, 99, 2.5, (2, 4)), (None, 2, 64, (2, 4)), (None, 9, 0.5, (1, 8)), (3, 9, 1, (3, 2))],
)
def test_jobs_share_the_cores_and_fit_the_memory(monkeypatch, jobs, rigs, gigabytes, shares):
    for name, value in {"CORES": 8, "CPU_COUNT": 8, "_free_bytes": lambda: int(gigabytes * 1e9)}.items():
        monkeypatch.setattr(cluster, name, value)
    assert cluster.local_shares(jobs, rigs, 10**9) == shares


def test_only_a_cluster_in_the_clear_on_a_network_gets_a_warning():
    places = [("tcp", "127.0.0.1"), ("tcp", "::1"), ("tls", "head"), ("tcp", "head"), ("tcp", "192.0.2.1")]
    assert [cluster.is_exposed(*place) for place in places] == [False, False, False, True, True]
