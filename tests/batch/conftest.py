import pytest
from batch_parts import loopback_cluster

from roomears.sim import render, scenario_of_kind


@pytest.fixture(scope="session")
def small_scene(tmp_path_factory):
    return render(scenario_of_kind("stereo", 1, 2), tmp_path_factory.mktemp("stereo"))


@pytest.fixture
def cluster(tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("dask")) as own:
        yield own
