"""The commands round the method, which a quick double stands in for."""

import errno
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from example_result import example_result

from roomears.cli import main
from roomears.common import picture
from roomears.common.errors import InputError
from roomears.common.result import load_result


@pytest.fixture
def method(monkeypatch, tmp_path):
    """Records its calls, and then does `method.act`."""
    double = SimpleNamespace(calls=[], act=example_result)

    def separate(source, progress, **options):
        double.calls.append({"source": source, **options})
        progress("[/clocks]", 0.5)
        return double.act()

    def render_demo(folder, television):
        folder.mkdir(parents=True)
        (folder / "rig.toml").touch()
        return folder / "rig.toml"

    monkeypatch.setitem(sys.modules, "roomears.runtime.separate", SimpleNamespace(separate=separate))
    monkeypatch.setitem(sys.modules, "roomears.sim.demo", SimpleNamespace(render_demo=render_demo))
    monkeypatch.setattr(picture, "save_picture", lambda result, path: path.touch())
    monkeypatch.chdir(tmp_path)
    return double


@pytest.fixture
def roomears(monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["roomears", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return SimpleNamespace(status=stop.value.code, **capsys.readouterr()._asdict())

    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    monkeypatch.delenv("ROOMEARS_TRACEBACK", raising=False)
    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def raising(error):
    def act():
        raise error

    return act


def test_separate_passes_its_options_on_saves_and_reports(roomears, method, tmp_path):
    done = roomears(
        "separate a.wav b.wav --out x/y --talkers 2 --method cwica --permutation sct --output mask --no-ring"
    )
    assert done.status == 0
    options = {"talkers": 2, "method": "cwica", "permutation": "sct", "output": "mask", "ring": False}
    assert method.calls == [{"source": [Path("a.wav"), Path("b.wav")], "spool_folder": tmp_path, **options}]
    assert len(load_result("x/y").talkers) == 2
    assert "2.00, 2.50, 1.50  talker-2.wav" in done.out
    assert done.err == "Warning: node 'n2' is silent\n"


def test_an_old_result_is_refused_before_the_work(roomears, method):
    roomears("separate rig.toml --out out")
    assert roomears("separate rig.toml --out out").status == 2
    assert len(method.calls) == 1
    assert roomears("separate rig.toml --out out --overwrite").status == 0


def test_names_are_printed_as_they_are(roomears, method):
    method.act = lambda: example_result(first_node="[/b] :smile:")
    assert "[/b] :smile:" in roomears("separate rig.toml --out out").out


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (InputError("a\x1b[2J.wav: no such file"), 2, "Error: a\\x1b[2J.wav: no such file"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "Error: No space left on device."),
        (MemoryError(), 1, "out of memory"),
        (KeyError("bin"), 1, "ROOMEARS_TRACEBACK=1"),
        (KeyboardInterrupt(), 1, "Stopped."),
    ],
)
@pytest.mark.parametrize("line", ["separate rig.toml --out out", "demo"])
def test_a_failure_is_a_few_lines_and_leaves_nothing(roomears, method, tmp_path, line, error, status, words):
    method.act = raising(error)
    done = roomears(line)
    assert done.status == status
    assert words in done.err
    assert "Traceback" not in done.err
    assert list(tmp_path.iterdir()) == []


def test_the_traceback_is_there_when_asked_for(roomears, method, monkeypatch):
    monkeypatch.setenv("ROOMEARS_TRACEBACK", "1")
    method.act = raising(KeyError("bin"))
    assert "Traceback" in roomears("separate rig.toml --out out").err


def test_an_interrupt_that_lands_in_a_finaliser_still_stops_the_job(roomears, method):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def act():
        Interrupted()
        for _ in range(500):
            time.sleep(0.01)

    method.act = act
    assert "Stopped." in roomears("separate rig.toml --out out").err


def test_the_demo_runs_twice_and_keeps_both(roomears, method):
    for folder in (Path("roomears-demo"), Path("roomears-demo-2")):
        done = roomears("demo --no-console")
        assert done.status == 0
        assert "synthesised" in done.out
        assert str(folder / "talker-1.wav") in done.out
    assert len(list(Path().glob("*/result.json"))) == len(list(Path().glob("*/recordings/rig.toml"))) == 2


def test_the_demo_leaves_a_users_recordings_alone(roomears, method):
    Path("recordings").mkdir()
    Path("recordings/rig.toml").write_text("mine")
    assert roomears("demo --out . --no-console").status == 0
    assert Path("recordings/rig.toml").read_text() == "mine"


def test_the_version_and_wrong_options(roomears):
    assert roomears("--version").out == f"roomears {version('roomears')}\n"
    assert roomears("separate rig.toml").status == 2


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "roomears", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "pydantic", "matplotlib"}
