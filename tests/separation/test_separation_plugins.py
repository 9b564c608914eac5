"""Loading the user's own code by its place."""

import pickle
import sys

import pytest

from roomears import InputError
from roomears.coordinator.plugins import imported

SOURCE = """
from __future__ import annotations
from dataclasses import dataclass

@dataclass
class Settings:
    answer: int

def solve():
    import plugged_sibling
    return Settings(plugged_sibling.ANSWER)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [own for own in sys.path if own])
    (tmp_path / "plugged_sibling.py").write_text("ANSWER = 42")
    yield
    for name in [own for own in sys.modules if own.startswith(("plugged", "own_"))]:
        del sys.modules[name]


@pytest.mark.parametrize("stem", ["plugged", "signal", "my solver.v2"])
def test_a_file_is_a_module_that_sees_its_siblings_and_hides_no_other(tmp_path, stem):
    (tmp_path / f"{stem}.py").write_text(SOURCE)
    made = imported(f"{tmp_path / stem}.py:solve")()
    assert pickle.loads(pickle.dumps(made)).answer == 42  # numba's cache finds a module as pickle does
    assert not hasattr(sys.modules["signal"], "solve")


def test_a_module_may_be_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "plugged.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    assert imported("plugged:solve")().answer == 42


def test_an_edit_is_seen_at_once(tmp_path):
    for answer in (1, 2):
        (tmp_path / "plugged.py").write_text(f"ANSWER = {answer}")
        assert imported(f"{tmp_path}/plugged.py:ANSWER") == answer


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\n{}['solve']", r"(?s)KeyError.*your own code, at line 2 of"),
        ("raise SystemExit", "since it exits"),
        ("def", "line 1"),
        ("import plugged_nowhere", "No module named 'plugged_nowhere'"),
    ],
)
def test_a_file_that_fails_says_how(tmp_path, source, words):
    (tmp_path / "plugged.py").write_text(source)
    with pytest.raises(InputError, match=words):
        imported(f"{tmp_path}/plugged.py:solve")
