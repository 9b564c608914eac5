import pytest

from roomears.sim import render, scenario_of_kind


@pytest.fixture(scope="session")
def room(tmp_path_factory):
    return render(scenario_of_kind("office", 31, 8), tmp_path_factory.mktemp("room"))
