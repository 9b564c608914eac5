import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, load_rig

RIG = """\
[room]
size = [6, 5.0, 2.7]

[[node]]
name = "küche"
file = "takes/a.wav"
position = [1.2, 1.8, 1.1]
yaw_deg = 90
mics = [[0.03, 0, 0.01], [0, 0.04, 0]]
channels = [1, 2]

[[node]]
name = "n2"
file = "b.wav"
position = [3, 1, 1]
"""


def load(folder, text, encoding="utf-8"):
    (folder / "rig.toml").write_bytes(text.encode(encoding))
    return load_rig(folder / "rig.toml")


def test_files_are_relative_to_the_rig(tmp_path):
    rig = load(tmp_path, RIG)
    assert [node.file for node in rig.nodes] == [tmp_path / "takes/a.wav", tmp_path / "b.wav"]
    assert rig.room.size == (6, 5, 2.7)


def test_yaw_turns_the_microphones_anticlockwise(tmp_path):
    turned, bare = load(tmp_path, RIG).nodes
    np.testing.assert_allclose(turned.offsets(), [[0, 0.03, 0.01], [-0.04, 0, 0]], atol=1e-12)
    assert bare.offsets() is None


def test_without_a_yaw_offsets_stay_in_the_nodes_frame():
    assert NodeSpec(name="a", mics=[(0.03, 0.01, 0)]).offsets().tolist() == [[0.03, 0.01, 0]]


def test_a_rig_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, RIG.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, RIG)


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("yaw_deg", "yaw", ["node 'küche'", "'yaw'", "Did you mean 'yaw_deg'?"]),
        ("size", "Size", ["room", "Did you mean 'size'?"]),
        ("[[node]]", "[[nod]]", ["Did you mean 'node'?"]),
        ("yaw_deg", "colour", ["The keys here are: name, file, files, device, position"]),
        ('name = "n2"', "", ["node number 2", "'name' is missing"]),
        ('"n2"', '"küche"', ["two nodes are named 'küche'"]),
        ('"n2"', '"\\u001b[2J"', ["control characters"]),
        ("[0, 0.04, 0]", "[0, 4, 0]", ["node 'küche', mics", "in metres"]),
        ("[0, 0.04, 0]", "[0.03, 0, 0.01]", ["items 1 and 2", "1 mm"]),
        ("[0, 0.04, 0]", "[0.04]", ["mics, item 2", "[x, y, z]"]),
        ("[3, 1, 1]", "[3,5, 1, 1]", ["node 'n2', position", "points for decimals"]),
        ("[3, 1, 1]", "[3, 5.5, 1]", ["node 'n2'", "outside the room"]),
        ("[3, 1, 1]", "[1.2, 1.8, 1.1]", ["same position"]),
        ("[3, 1, 1]", "[3, nan, 1]", ["node 'n2', position, item 2", "finite"]),
        ("[6, 5.0, 2.7]", "[600, 500, 270]", ["room, size", "metres"]),
        ("= 90", "= true", ["yaw_deg", "a number"]),
        ("[1, 2]", "[1, 1]", ["channel 1 is listed twice"]),
        ("[1, 2]", "[1, 2]\nreference_channels = [2]", ["channel 2 is listed twice"]),
        ("[1, 2]", "[1, 2, 3]", ["'mics' lists 2 and 'channels' lists 3"]),
        ("[1, 2]", "[-1, 2]", ["channels, item 1"]),
        ("[1, 2]", "[]", ["1 to 32 channels"]),
        ("yaw_deg = 90", 'array = "uma-8"', ["both 'array' and 'mics'"]),
        ('file = "b.wav"', 'device = ""', ["node 'n2'", "device"]),
        ("b.wav", "takes\\u000a2.wav", ["control character"]),
        ("b.wav", "C:\\Users\\b.wav", ["node 'n2', file", "Windows drive", '"b.wav"']),
        ("yaw_deg =", "yaw_deg\u00a0=", ["line 8", "no-break"]),
        ('"n2"', "\u201cn2\u201d", ["line 13", "plain quotes"]),
        ("[room]", "```toml\n[room]", ["Remove the ```"]),
        (RIG, "", ["Add a [[node]]"]),
        (RIG, '[node]\nname = "a"', ["[[node]], with double brackets"]),
        (RIG, "".join(f"[[node]]\nname = {n}\n" for n in range(65)), ["1 to 64 nodes"]),
        (RIG, "node = [{name='a', position=[120, 180, 90]}, {name='b', position=[300, 80, 90]}]", ["in metres"]),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_mistake_is_named(tmp_path, right, wrong, words):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, RIG.replace(right, wrong))
    for word in ["rig.toml", *words]:
        assert word in str(refusal.value)


def test_other_encodings_and_missing_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load(tmp_path, RIG, "utf-16")
    with pytest.raises(InputError, match=r"absent\.toml: cannot be read"):
        load_rig(tmp_path / "absent.toml")


VALUES = st.recursive(
    st.sampled_from(["0", "-1", "0.03", "1e308", "nan", "true", '""', '"a"', "{}", "{a = 1}", "2020-01-01", "9" * 400]),
    lambda inner: st.lists(inner, max_size=4).map(lambda items: f"[{', '.join(items)}]"),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(line=st.sampled_from([line for line in RIG.splitlines() if "=" in line]), value=VALUES)
def test_any_value_gives_a_usable_rig_or_an_input_error(tmp_path_factory, line, value):
    with contextlib.suppress(InputError):
        rig = load(tmp_path_factory.getbasetemp(), RIG.replace(line, f"{line.split('=')[0]}= {value}"))
        assert np.isfinite(rig.nodes[0].offsets()).all()
