import re
import runpy
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def printed(example, capsys):
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    return capsys.readouterr().out


def sirs_db(text):
    return [float(found) for found in re.findall(r"SIR +(\S+) dB", text)]


def test_every_method_and_solver_of_the_first_example_separates(capsys):
    found = sirs_db(printed("separate_a_pair.py", capsys))
    assert len(found) == 9
    assert min(found) > 10


def test_the_second_example_finds_three_talkers_with_two_microphones(capsys):
    truth, found, _ = (list(map(int, line.split()[1:-1])) for line in printed("locate_many.py", capsys).splitlines())
    np.testing.assert_allclose(found, truth, atol=4)


def test_the_plugged_in_model_and_solver_separate(capsys):
    by_model, by_solver = sirs_db(printed("plug_in.py", capsys))
    assert min(by_model, by_solver) > 6


def test_the_reference_is_up_to_date_and_describes_everything():
    pages = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["pages"]()
    stored = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs" / "reference").glob("*.md")}
    assert stored == pages, "run: python docs/make_reference.py"
    assert not [name for name, page in pages.items() if re.search(r"\n```\n(\n#|$)", page)]
