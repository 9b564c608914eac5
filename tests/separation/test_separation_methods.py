import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

import roomears
from roomears import InputError
from roomears.cli import exits
from roomears.cli.app import app
from roomears.coordinator import rounds
from roomears.coordinator.methods import METHODS, SOLVERS
from roomears.coordinator.options import Options
from roomears.sim import score

PLUG_IN = Path(__file__).parents[2] / "examples" / "plug_in.py"


@pytest.fixture(scope="module")
def pair(make_scene):
    return make_scene("stereo", 23, seconds=5)


@pytest.fixture(scope="module")
def samples(pair):
    return soundfile.read(pair.recordings[0], dtype="float32")[0].T


@pytest.mark.parametrize("method", ["fd-ica", "rr-ica", "robustica"])
def test_a_per_bin_method_counts_and_separates_a_pair(pair, method):
    result = roomears.separate(pair.rig, method=method)
    assert (result.method, len(result.talkers), result.warnings) == (method, 2, [])
    assert score(pair, result).sir_db > 9


def test_the_solver_decides_what_comes_of_the_same_bins(pair):
    def shuffled(separated, mixing, hz, mics):
        return np.random.default_rng(0).permuted(np.tile([0, 1], (len(hz), 1)), axis=1)

    solved, spoiled = (
        score(pair, roomears.separate(pair.rig, 2, method="robustica", permutation=solver)).sir_db
        for solver in ("dominance-kmeans", shuffled)
    )
    assert solved > 9 > 4 > spoiled


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
def test_every_listed_solver_undoes_a_shuffle(solver):
    random, hz = np.random.default_rng(0), np.linspace(0, 8000, 257)
    levels = np.exp(2 * random.standard_normal((2, 120)))
    sources = levels * (random.standard_normal((257, 2, 120)) + 1j * random.standard_normal((257, 2, 120)))
    mixing = np.exp(-2j * np.pi * hz[:, None, None] * np.array([[0, 0], [-9e-5, 7e-5]]))
    shuffle = random.permuted(np.tile([0, 1], (257, 1)), axis=1)
    shuffled = np.take_along_axis(sources, shuffle[:, :, None], 1), np.take_along_axis(mixing, shuffle[:, None], 2)
    first = np.take_along_axis(shuffle, solver.load()(*shuffled, hz, None), axis=1)[:, 0]
    assert max(first.mean(), 1 - first.mean()) > 0.95


def test_a_lone_talker_is_not_split_by_a_method_that_always_gives_two(pair):
    assert len(roomears.separate([pair.image(0)], rate=16_000, method="rr-ica").talkers) == 1


def test_a_per_bin_method_serves_arrays_on_their_own_clocks(make_scene):
    scene = make_scene("office", 23, seconds=6)
    assert score(scene, roomears.separate(scene.rig, 3, method="robustica")).sir_db > 9


@pytest.mark.thorough
@pytest.mark.parametrize(("sizes", "is_warned"), [((2, 4), False), ((2, 2, 2), True)])
def test_the_smallest_array_does_not_cap_the_count_under_cwica(make_scene, monkeypatch, sizes, is_warned):
    monkeypatch.setattr(rounds, "_ICA_LAPS", 10)
    recordings = make_scene("office", 23, seconds=6).recordings
    audio = [soundfile.read(own)[0].T[:size] for own, size in zip(recordings, sizes, strict=False)]
    result = roomears.separate(audio, rate=16_000, method="cwica")
    assert len(result.talkers) == 3
    assert any("2 microphone(s) for 3 talkers" in own for own in result.warnings) == is_warned


def test_one_second_of_two_talkers_on_a_pair_is_counted_and_separated(make_scene):
    scenes = [make_scene("stereo", seed, seconds=2) for seed in (21, 22, 23)]
    scores = [score(scene, roomears.separate(scene.rig)) for scene in scenes]
    assert [own.talkers_found for own in scores] == [2, 2, 2]
    assert np.mean([own.sdr_gain_db for own in scores]) > 6


def test_the_command_line_takes_a_users_model_and_solver_and_keeps_their_path_out(pair, tmp_path):
    own = ["--method", f"{PLUG_IN}:Clusters", "--permutation", f"{PLUG_IN}:by_delay", "--output", "mask"]
    run = CliRunner().invoke(app, ["separate", str(pair.rig), "--out", str(tmp_path / "out"), "--talkers", "2", *own])
    assert run.exit_code == 0, run.exception
    assert json.loads((tmp_path / "out" / "result.json").read_text())["method"] == "own:Clusters"
    assert score(pair, tmp_path / "out").sir_db > 6


class Shapeless:
    def __init__(self, spectra, sources):
        pass

    def turn(self, weights):
        return np.ones((3, 3, 3))

    def mixing(self):
        pass


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "rrica"}, "Did you mean 'rr-ica'"),
        ({"method": "rr-ica", "permutation": "cspek"}, "Did you mean 'cspec'"),
        ({"permutation": "sct"}, "cacg .* takes no permutation solver"),
        ({"method": "rr-ica", "talkers": 3}, "rr-ica needs a node with at least 3 working microphones"),
        ({"method": "robustica", "talkers": 3}, "robustica needs at least 3 working microphones"),
        ({"method": "nowhere.py:Model"}, "nowhere.py:Model: cannot be loaded"),
        ({"method": f"{PLUG_IN}:Missing"}, "defines no 'Missing'"),
        ({"method": "numpy:pi"}, "There is no method"),
        ({"method": lambda spectra, sources: spectra}, r"own:<lambda> returned has the axes \(bin, source, channel\)"),
        ({"method": lambda spectra: 0}, r"per-bin method is called with \(spectra, sources\)"),
        ({"method": "rr-ica", "permutation": lambda a, b: 0}, r"called with \(separated, mixing, hz, mics\)"),
        ({"method": type("Idle", (), {"__init__": Shapeless.__init__})}, r"needs the method turn\(self, weights\)"),
        ({"method": "rr-ica", "permutation": "/some/where:solve"}, "neither a .py file nor"),
        ({"method": Shapeless}, r"turn\(\) returned has the axes \(bin, source, frame\)"),
        ({"method": "rr-ica", "permutation": lambda *given: np.zeros(given[0].shape[:2])}, "each source from 0 to 1"),
    ],
)
def test_a_choice_that_cannot_serve_says_why(samples, options, words):
    with pytest.raises(InputError, match=words):
        roomears.separate([samples[:, :32_000]], rate=16_000, **options)


def test_a_refusal_names_the_dead_channel_that_caused_it(samples):
    with pytest.raises(InputError, match=r"(?s)at least 2 working microphones.*channel 1 is dead"):
        roomears.separate([samples[:, :32_000] * [[1], [0]]], rate=16_000, method="robustica")


def test_the_users_code_may_work_in_place(samples):
    def solver(separated, mixing, hz, mics):
        order = np.tile([0, 1], (len(hz), 1))
        separated[:] = mixing[:] = hz[:] = 0
        return order

    def method(spectra, sources):
        spectra[:] = 0
        return np.tile(np.eye(2), (len(spectra), 1, 1))

    result = roomears.separate([samples[:, :32_000]], 2, rate=16_000, method=method, permutation=solver)
    assert min(own.audio.std() for own in result.talkers) > samples[:, :32_000].std() / 2


def test_a_method_for_files_is_refused_live():
    with pytest.raises(InputError, match=r"robustica .* only on files. Live, choose from cacg, cwica"):
        Options(method="robustica").for_live()


def test_a_fault_in_the_users_code_is_not_called_ours(tmp_path):
    (tmp_path / "mine.py").write_text("import json\ndef solve():\n    json.loads('{')\n")
    with pytest.raises(json.JSONDecodeError) as raised:
        runpy.run_path(str(tmp_path / "mine.py"))["solve"]()
    assert f"your own code, at line 3 of {tmp_path / 'mine.py'}" in exits.explain(raised.value)


def test_methods_lists_every_method_and_solver():
    listed = {line.split()[0] for line in CliRunner().invoke(app, ["methods"]).stdout.splitlines() if line}
    assert {own.name for own in [*METHODS, *SOLVERS]} <= listed
