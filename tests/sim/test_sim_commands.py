"""`roomears sim render`, `roomears score` and the benchmark, as they are typed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from sim_scenes import result_of, scenario
from typer.testing import CliRunner

from roomears.cli.app import app
from roomears.common.errors import InputError
from roomears.common.tomltext import to_toml
from roomears.sim import load_scene, scenario_of_kind


def roomears(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_a_kind_is_rendered_and_a_result_scored(tmp_path):
    roomears("sim", "render", "thesis", "--seed", 7, "--seconds", 3, "--out", tmp_path)
    scene = load_scene(tmp_path)
    assert scene.scenario == scenario_of_kind("thesis", 7, 3)
    result_of(scene, [scene.image(0)[0] + 0.1 * scene.image(1)[0]]).save(tmp_path / "result")
    figures = json.loads(roomears("score", tmp_path, tmp_path / "result", "--json"))
    assert figures["talkers"][0]["sdr_gain_db"] > 12 and figures["talkers"][1]["track_id"] is None
    table = roomears("score", tmp_path, tmp_path / "result")
    assert "1 found, 2 true" in table and f"{figures['sdr_gain_db']:.1f} dB" in table


def test_a_file_is_rendered_with_another_seed(tmp_path):
    (tmp_path / "mine.toml").write_text(to_toml(scenario()))
    roomears("sim", "render", tmp_path / "mine.toml", "--seed", 5, "--out", tmp_path / "out")
    assert load_scene(tmp_path / "out").scenario == scenario(seed=5)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["ofice"], "Did you mean 'office'"),
        (["office", "--seconds", "nan"], "should last 2 to"),
        (["office", "--voices", "no-such-folder"], "not a folder"),
        (["no-such.toml"], "cannot be read"),
        (["mine.toml", "--seconds", "5"], "are for a kind"),
    ],
)
def test_wrong_arguments_are_named(tmp_path, words, complaint):
    with pytest.raises(InputError, match=complaint):
        roomears("sim", "render", *words, "--out", tmp_path)


@pytest.mark.thorough
def test_the_benchmark_measures_a_peer_that_separates(tmp_path):
    words = ["--kinds", "thesis", "--seeds", "1", "--seconds", "6", "--variants", "--peers", "auxiva-2048", "--runs"]
    command = [sys.executable, "-m", "benchmarks", *words, tmp_path / "runs.jsonl"]
    table = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True).stdout
    run = json.loads((tmp_path / "runs.jsonl").read_text())
    assert run["score"]["sdr_gain_db"] > 4 and run["seconds"] > 0 and 50 < run["peak_mb"] < 1000
    assert f"| thesis | auxiva-2048 | {run['score']['sdr_gain_db']:.1f} |" in table
