import csv
import re

import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from roomears import InputError
from roomears.cli.app import app
from roomears.reproduce.catalogue import EXPERIMENTS


def reproduce(*arguments):
    return CliRunner().invoke(app, ["reproduce", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name != "recognition"])  # that needs a recogniser
def test_an_experiment_writes_its_claims_tables_and_plots(name, tmp_path):
    said = reproduce(name, "--quick", "--out", tmp_path)
    page = (tmp_path / name / "README.md").read_text(encoding="utf-8")
    assert "simulated room" in page
    assert "too small to judge" in page
    assert not re.search(r"\b(nan|inf)\b", page)
    verdicts = re.findall(r"\| (holds|does not hold) \|", page)
    assert verdicts == re.findall(r"(?m)^  (holds|does not hold):", said) != []
    for table in (tables := list((tmp_path / name).glob("*.csv"))):
        heading, *rows = csv.reader(table.read_text(encoding="utf-8").splitlines())
        assert {len(row) for row in rows} == {len(heading)}
    plots = [imread(tmp_path / name / file) for file in re.findall(r"\]\((.*\.png)\)", page)]
    assert tables
    assert min(plot.std() for plot in plots) > 0.05


def test_a_folder_that_is_there_is_left_alone(tmp_path):
    (tmp_path / "cspec").mkdir()
    (tmp_path / "cspec" / "README.md").write_text("mine")
    assert str(tmp_path / "cspec-2") in reproduce("cspec", "--quick", "--out", tmp_path)
    assert (tmp_path / "cspec" / "README.md").read_text() == "mine"


def test_a_wrong_name_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'rr-ica'"):
        reproduce("cspec", "rrica", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
