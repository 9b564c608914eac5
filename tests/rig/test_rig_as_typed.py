"""What people type loads with the right values, and what cannot be right is refused by name."""

import subprocess
import sys
import tracemalloc
import unicodedata

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import roomears
from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Rig, load_rig
from roomears.common.tomltext import to_toml

RIG = """\
[room]
size = [6.0, 5.0, 2.7]

[[node]]
name = "desk"
file = "a.wav"
position = [1.0, 2.0, 1.5]
yaw_deg = 90.0
mics = [[0.032, 0.0, 0.0], [-0.032, 0.0, 0.0]]

[[node]]
name = "shelf"
file = "b.wav"
position = [4.0, 3.0, 2.0]
"""
NO_ROOM = RIG[RIG.index("[[node]]") :]


def write(folder, text):
    (folder / "rig.toml").write_bytes(text.encode())
    return folder / "rig.toml"


def load(folder, text):
    return load_rig(write(folder, text))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + RIG,
        RIG.replace("\n", "\r\n"),
        RIG.replace(".0,", ",").replace(".0]", "]"),
        RIG.replace(", 0.0]", "]"),
    ],
    ids=["BOM", "CRLF", "integers", "microphones without z"],
)
def test_other_spellings_give_the_same_rig(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, RIG)


@pytest.mark.parametrize("name", ["Küche", "会議室 1", "Стол", "مكتب", "मेज़", "🎙"])
def test_a_name_may_be_in_any_script(tmp_path, name):
    rig = load(tmp_path, RIG.replace("desk", name))
    assert rig.nodes[0].name == load(tmp_path, to_toml(rig)).nodes[0].name == name


def test_a_node_without_z_is_as_high_as_the_others_until_it_is_moved(tmp_path):
    rig = load(tmp_path, RIG.replace(", 1.5]", "]"))
    for own in (rig, load(tmp_path, to_toml(rig))):
        assert [(node.position, node.has_height) for node in own.nodes] == [((1, 2, 2), False), ((4, 3, 2), True)]
    assert rig.nodes[0].model_copy(update={"position": (1, 2, 2)}).has_height
    assert not NodeSpec(name="copy", position=rig.nodes[0].position).has_height


def test_with_no_heights_at_all_nodes_are_at_a_tables_and_the_ceiling_is_usual(tmp_path):
    rig = load(tmp_path, RIG.replace(", 2.0]", "]").replace(", 1.5]", "]").replace(", 2.7]", "]"))
    assert (rig.room.size, [node.position for node in rig.nodes]) == ((6, 5, 2.7), [(1, 2, 1), (4, 3, 1)])


def test_an_unknown_ceiling_is_above_every_node(tmp_path):
    rig = load(tmp_path, RIG.replace(", 2.7]", "]").replace("3.0, 2.0]", "3.0, 3.4]"))
    assert Rig.model_validate_json(rig.model_dump_json()).room.size == (6, 5, 3.4)


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ('"my takes/réunion 1.wav"', "my takes/réunion 1.wav"),
        (r'"takes\n1.wav"', "takes/n1.wav"),
        (r'"backup\take\room\front.wav"', "backup/take/room/front.wav"),
        (r'"Audio\Users\unit 2.wav"', "Audio/Users/unit 2.wav"),
        (r'"takes\\a.wav"', "takes/a.wav"),
        (r"'takes\a.wav'", "takes/a.wav"),
        (r'".\takes\caf\u00e9.wav"  # was "old\a.wav"', "takes/café.wav"),
    ],
)
def test_a_path_is_read_as_it_was_meant(tmp_path, typed, path):
    assert load(tmp_path, RIG.replace('"a.wav"', typed)).nodes[0].paths == [tmp_path / path]


@pytest.mark.parametrize("key", ["file", "files"])
def test_a_node_may_have_a_file_for_each_microphone(tmp_path, key):
    listed = f'{key} = [\n  "t\\n1.wav",  # the left\'s [first]\n  "t\\n2.wav",\n]'
    node = load(tmp_path, RIG.replace('file = "a.wav"', listed)).nodes[0]
    assert (node.file, node.paths) == (None, [tmp_path / "t/n1.wav", tmp_path / "t/n2.wav"])


@given(st.lists(st.text("abnrtfUé 1#='[]", min_size=1, max_size=6), min_size=1, max_size=4))
def test_any_windows_path_is_its_parts(tmp_path_factory, parts):
    folder, typed = tmp_path_factory.getbasetemp(), "\\".join(parts)
    assert load(folder, RIG.replace("a.wav", typed)).nodes[0].file == folder.joinpath(*parts)


@pytest.mark.parametrize(
    ("typed", "on_disk"), [("é.wav", unicodedata.normalize("NFD", "é.wav")), ("odd\\name.wav", "odd\\name.wav")]
)
def test_the_file_that_is_there_is_found(tmp_path, typed, on_disk):
    (tmp_path / on_disk).touch()
    assert load(tmp_path, RIG.replace("a.wav", typed)).nodes[0].file.samefile(tmp_path / on_disk)


MISTAKES = [
    (RIG.replace("position = [1", "postion = [1"), ["node 'desk'", "'postion'", "Did you mean 'position'?"]),
    (RIG.replace("6.0, 5.0, 2.7", "6000, 5000, 2700"), ["room, size", "millimetres", "[6, 5, 2.7]"]),
    (RIG.replace("6.0, 5.0, 2.7", "2500, 1500, 600"), ["room, size", "centimetres", "[25, 15, 6]"]),
    (RIG.replace("6.0, 5.0, 2.7", "600, 500"), ["room, size", "centimetres", "[6, 5]"]),
    (RIG.replace("1.0, 2.0, 1.5", "1000, 2000, 1500"), ["node 'desk', position", "millimetres", "[1, 2, 1.5]"]),
    (RIG.replace("1.0, 2.0, 1.5", "100, 200"), ["node 'desk', position", "centimetres", "[1, 2]"]),
    (NO_ROOM.replace("4.0, 3.0, 2.0", "4000, 3000, 2000"), ["node 'shelf', position", "millimetres"]),
    (NO_ROOM.replace("4.0, 3.0, 2.0", "40, 30, 75"), ["node 'shelf', position", "centimetres"]),
    (RIG.replace("0.032", "32"), ["node 'desk', mics", "millimetres", "[0.032, 0, 0]"]),
    (RIG.replace("0.032", "3.2"), ["node 'desk', mics", "centimetres", "[0.032, 0, 0]"]),
    (RIG.replace("[[0.032, 0.0, 0.0], [-0.032, 0.0, 0.0]]", "[[1, 2, 1.5], [1.1, 2, 1.5]]"), ["places in the room"]),
    (RIG.replace("yaw_deg", "channels = [1, 2]\nyaw_deg"), ["node 'desk'", "'channels' asks for channel 2"]),
    (RIG.replace("a.wav", "six.wav"), ["node 'desk'", "has 6 channels, but 'mics' lists 2", "channels = "]),
    (RIG.replace("shelf", "desk"), ["two nodes are named 'desk'", "'name'"]),
    (RIG.replace("desk", "é").replace("shelf", "e\u0301"), ["two nodes are named 'é'"]),
    (RIG.replace("4.0, 3.0", "6.5, 3.0"), ["node 'shelf', position", "outside the room", "from the corner"]),
    (RIG.replace("a.wav", r"\\nas\audio\a.wav"), ["node 'desk', file", "Windows drive"]),
    (RIG.replace('file = "a.wav"', 'files = ["a.wav", "a.wav"]'), ["node 'desk', files", "listed twice"]),
    (RIG.replace('"a.wav"', '"a.wav"\nfiles = ["b.wav"]'), ["node 'desk'", "both 'file' and 'files'"]),
]


@pytest.fixture
def recorded(tmp_path):
    for name, channels in (("a", 2), ("b", 2), ("six", 6), ("wide", 32), ("too-wide", 33)):
        soundfile.write(tmp_path / f"{name}.wav", np.zeros((160, channels)), 16000)
    return tmp_path


@pytest.mark.parametrize(("text", "words"), MISTAKES, ids=[ascii(words[-1]) for _, words in MISTAKES])
def test_a_mistake_names_its_node_and_key(recorded, text, words):
    with pytest.raises(InputError) as refusal:
        roomears.separate(write(recorded, text))
    assert [word for word in words if word not in str(refusal.value)] == []


def test_mistakes_exit_with_2_before_numba_loads(recorded):
    for number, (text, _) in enumerate(MISTAKES):
        (recorded / f"{number}.toml").write_text(text, "utf-8")
    program = (
        "import sys\nfrom roomears.cli import main\n"
        f"for number in range({len(MISTAKES)}):\n"
        "    sys.argv = ['roomears', 'separate', f'{number}.toml', '--out', 'out']\n"
        "    try: main()\n"
        "    except SystemExit as stop: print(stop.code)\n"
        "print('numba' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=recorded, capture_output=True, text=True)
    assert run.stdout.split() == ["2"] * len(MISTAKES) + ["False"]
    assert not (recorded / "out").exists()


def nodes(count, more=""):
    return "".join(f'[[node]]\nname = "n{number}"\n{more}\n' for number in range(count))


def mics(count):
    return f"mics = {[[at / 100, 0, 0] for at in range(count)]}"


def test_a_rig_at_every_limit_loads(tmp_path):
    text = "[room]\nsize = [100, 100, 100]\n" + nodes(64, mics(32))
    rig = load(tmp_path, text.ljust(4_000_000, "#"))
    assert (len(rig.nodes), len(rig.nodes[-1].mics)) == (64, 32)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (nodes(65, "wrong = 1"), {}, r"^\S+ node: should list 1 to 64 nodes \(found 65\)\.$"),
        (nodes(1, mics(33)), {}, "node 'n0', mics: should list 1 to 32 microphones"),
        (nodes(1, f"files = {[f'{at}.wav' for at in range(65)]}"), {}, "1 to 64 files"),
        (nodes(1, 'file = "too-wide.wav"'), {}, "a node takes 1 to 32 microphones"),
        ("[room]\nsize = [100.5, 5, 3]\n" + nodes(1), {}, "0.5 to 100 metres"),
        (nodes(1, 'file = "a.wav"'), {"talkers": 13}, "1 to 12"),
    ],
    ids=["nodes", "microphones", "files", "channels", "room", "talkers"],
)
def test_past_a_limit_is_refused(recorded, text, options, words):
    with pytest.raises(InputError, match=words):
        roomears.separate(write(recorded, text), **options)


def refusal_and_peak_bytes(act):
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as refusal:
            act()
        return str(refusal.value), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_too_many_microphones_are_refused_before_any_audio_is_read():
    separate, hours = roomears.separate, np.broadcast_to(np.float32(0), (26, 16000 * 36000))
    refusal, peak = refusal_and_peak_bytes(lambda: separate([hours] * 5, rate=16000))
    assert "130 microphones in all, and the limit is 128" in refusal
    assert peak < 1e6


def test_a_huge_file_is_refused_without_being_read_whole(tmp_path):
    with (tmp_path / "rig.toml").open("wb") as file:
        file.truncate(200_000_000)
    refusal, peak = refusal_and_peak_bytes(lambda: load_rig(tmp_path / "rig.toml"))
    assert "larger than 4 MB" in refusal
    assert peak < 1e7
