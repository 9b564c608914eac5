import pytest

from roomears.common import picture
from roomears.common import result_edits as edits
from roomears.runtime.live_folder.part import Part


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    """Each takes a second."""
    monkeypatch.setattr(picture, "save_picture", lambda result, path: path.touch())
    monkeypatch.setattr(edits, "_redraw", lambda folder: None)
    monkeypatch.setattr(Part, "_add_picture", lambda *_: None)
