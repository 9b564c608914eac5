import shutil

import pytest
from console_client import served

from roomears import separate
from roomears.console.library import Library
from roomears.sim import render, scenario_of_kind


@pytest.fixture(scope="session")
def short_scene(tmp_path_factory):
    return render(scenario_of_kind("office", 21, 6), tmp_path_factory.mktemp("scene"))


@pytest.fixture(scope="session")
def short_result(short_scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("result")
    separate(short_scene.rig).save(folder)
    return folder


@pytest.fixture
def folder(short_result, tmp_path):
    """A copy of the result, for a test to change."""
    return shutil.copytree(short_result, tmp_path / "result")


@pytest.fixture
def client(folder):
    with served(Library(folder, folder / "rig.toml")) as client:
        yield client
