import stat
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Rig, load_rig
from roomears.common.rig_file import Pose, moved, save_layout

TABLES = """\
# The office
[room]
size = [6, 5, 3]  # by tape

[[node]]
name = "n1"
position = [
  1.00,  # from the door
  1,
  1,
]
yaw_deg = 90  # at the wall
device = 'USB'

[[node]]
name = 2
mics = [[0.03, 0, 0], [-0.03, 0, 0]]

# On the shelf
[[node]]
name = "n3"
position = [4, 4, 1]"""
INLINE = """\
room.size = [6, 5, 3]
node = [
  {name = "n1", position = [1, 1, 1], yaw_deg = 90},  # by the door
  { name = "2" },
]
"""
BARE = '[[node]]\nname = "n1"\n\n[[node]]\nname = "2"'
POSES = {"n1": Pose(position=(1, 2.5, 1), yaw_deg=45), "2": Pose(position=(3, 3, 1))}


def written(folder, text):
    (folder / "rig.toml").write_bytes(text.encode())
    return folder / "rig.toml"


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_what_differs_changes(tmp_path, mark, line_end):
    path = written(tmp_path, TABLES)
    rig = moved(load_rig(path), POSES, (7, 5, 3))
    now = TABLES.replace("'USB'", "'changed meanwhile'")
    written(tmp_path, mark + now.replace("\n", line_end)).chmod(0o640)
    (link := tmp_path / "link.toml").symlink_to(path)
    save_layout(link, rig)
    expected = now.replace("[6,", "[7.0,").replace("door\n  1,", "door\n  2.5,").replace("90", "45.0")
    expected = expected.replace("0]]\n", "0]]\nposition = [3.0, 3.0, 1.0]\n")
    assert path.read_bytes().decode() == mark + expected.replace("\n", line_end)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o640 and len(list(tmp_path.iterdir())) == 2


def pose_at(x):
    return st.builds(Pose, position=st.none() | st.just((x, 1.25, 1)), yaw_deg=st.none() | st.floats(-360, 360))


@settings(max_examples=40)
@given(
    st.sampled_from([TABLES, INLINE, BARE, "# to be filled in", None]),
    st.fixed_dictionaries({"n1": pose_at(1), "2": pose_at(2), 'né "w"': pose_at(3)}),
    st.none() | st.just((8, 8, 2.5)),
)
def test_what_is_saved_loads_again(text, poses, size):
    with tempfile.TemporaryDirectory() as name:
        rig = load_rig(path := written(Path(name), text if text and "node" in text else TABLES))
        written(Path(name), text) if text else path.unlink()
        joined = Rig.model_construct(room=rig.room, nodes=[*rig.nodes, NodeSpec(name='né "w"')])
        save_layout(path, rig := moved(joined, poses, size))
        assert load_rig(path) == rig
        assert all(line[line.index("#") :] in path.read_text("utf-8") for line in _comments(text or ""))


def _comments(text):
    """Those on a pose go if the pose does."""
    return [line for line in text.splitlines() if "#" in line and not line.startswith(("yaw", "  1"))]


@pytest.mark.parametrize(
    ("poses", "size", "words"),
    [
        ({"n1": Pose(position=(7, 1, 1))}, None, "node 'n1', position.*outside the room"),
        ({}, (2, 2, 2), "node 'n3', position.*outside the room"),
        ({"n1": Pose(position=(4, 4, 1))}, None, "the same position"),
        ({}, (500, 5, 3), "each side should be"),
        ({"n11": Pose()}, None, "no node named 'n11'. Did you mean 'n1'"),
    ],
)
def test_a_wrong_layout_gets_the_rigs_own_message(tmp_path, poses, size, words):
    with pytest.raises(InputError, match=words):
        moved(load_rig(written(tmp_path, TABLES)), poses, size)


def test_a_rig_with_no_nodes_takes_a_room_but_makes_no_file(tmp_path):
    rig = moved(Rig.model_construct(room=None, nodes=[]), {}, (4, 4, 3))
    assert (rig.room.size, rig.nodes) == ((4, 4, 3), [])
    with pytest.raises(InputError, match="none has joined"):
        save_layout(tmp_path / "rig.toml", rig)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLES, "not this rig's file"),
        ("[project]\nname = 'x'", "unknown key 'project'"),
        ("not toml", "not valid TOML"),
        ("room = 3", "room"),
        ("[room]\nsize = [1, 1, 1]\n" + BARE, "was not saved.*outside the room"),
    ],
)
def test_another_file_is_left_alone(tmp_path, text, words):
    rig = moved(load_rig(written(tmp_path, BARE)), POSES)
    with pytest.raises(InputError, match=words):
        save_layout(written(tmp_path, text), rig)
    assert (tmp_path / "rig.toml").read_text() == text


def test_a_preset_stays_a_preset(tmp_path):
    text = '[[node]]\nname = "n1"\narray = "respeaker-usb-v2"\n'
    rig = moved(load_rig(path := written(tmp_path, text)), {"n1": Pose(yaw_deg=30)})
    for target in (path, tmp_path / "new.toml"):
        save_layout(target, rig)
        assert sorted(target.read_text().splitlines()) == sorted([*text.splitlines(), "yaw_deg = 30.0"])
