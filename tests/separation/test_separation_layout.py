"""The joint solution, `calibrate` and `fuse`, on rendered rooms."""

import math
import shutil

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.ndimage import maximum_filter
from typer.testing import CliRunner

import roomears
from benchmarks.fit import pose_errors
from roomears.cli.app import app
from roomears.common.states import HZ, REST, total
from roomears.coordinator.fusion.history import History
from roomears.coordinator.fusion.lookup import Lookup
from roomears.dsp import field
from roomears.sim import score


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def folder(office, tmp_path_factory):
    roomears.separate(office.rig).save(folder := tmp_path_factory.mktemp("result"))
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return roomears.load_result(folder)


def peaks(maps):
    rows, columns = np.nonzero((maps.likelihood == maximum_filter(maps.likelihood, 7)) & (maps.likelihood > 0.4))
    return np.column_stack([maps.x_m[columns], maps.y_m[rows]])


def ghosts(maps, scene):
    talkers = np.array([talker.position[:2] for talker in scene.scenario.talkers])
    return int((np.linalg.norm(peaks(maps)[:, None] - talkers, axis=-1).min(axis=1) > 0.4).sum())


def test_talkers_and_nodes_are_placed_more_finely_than_the_tape_allows(office, result):
    assert score(office, result).position_error_m < 0.05 and not result.warnings
    for talker in result.talkers:
        true = min((own.position for own in office.scenario.talkers), key=lambda at: math.dist(at, talker.position))
        assert math.dist(true[:2], talker.position[:2]) < 1.5 * talker.uncertainty.major_m < 0.25
        assert abs(true[2] - talker.position[2]) < 1.5 * (talker.uncertainty.height_m or 0.3)
    true = [node.yaw_deg for node in office.scenario.nodes]
    refined, typed = (np.subtract([node.yaw_deg for node in own], true) for own in (result.nodes, result.rig.nodes))
    assert abs((refined + 180) % 360 - 180).mean() < abs(typed).mean()


@pytest.mark.parametrize(
    ("kind", "order"), [pytest.param("swapped", [0, 2, 1, 3], marks=pytest.mark.thorough), ("rotated", [1, 2, 3, 0])]
)
def test_channels_out_of_order_are_named_and_cost_nothing(office, result, recordings, kind, order):
    mended = roomears.separate(office.rig, audio={"n2": recordings["n2"][order]}, rate=16000)
    (fault,) = mended.faults
    assert (fault.kind, fault.node) == (kind, "n2") and f"channels = {np.argsort(order).tolist()}" in fault.fix
    assert score(office, mended).position_error_m < 0.05
    assert score(office, mended).sdr_gain_db > score(office, result).sdr_gain_db - 1


def test_calibrate_writes_a_rig_that_keeps_its_comments_and_finds_its_files(make_scene, tmp_path):
    scene = make_scene("meeting", 21, 30)
    lines = [line for line in scene.rig.read_text().splitlines() if not line.startswith(("position", "yaw_deg"))]
    (bare := scene.rig.with_name("bare.toml")).write_text("\n".join([*lines, "# The kitchen"]))
    said = run("calibrate", bare, "--out", new := tmp_path / "new.toml")
    rig = roomears.load_rig(new)
    assert "Within (90%)" in said and "# The kitchen" in new.read_text() and "# from sound, to" in new.read_text()
    assert rig.room is None and (rig.nodes[0].position, rig.nodes[0].yaw_deg) == ((0, 0, 0), 0)
    assert all(node.file.samefile(path) for node, path in zip(rig.nodes, scene.recordings, strict=True))
    metres, degrees = pose_errors(rig, scene.scenario)
    assert metres < 0.08 and degrees < 2
    with pytest.raises(roomears.InputError, match="already exists"):
        run("calibrate", bare, "--out", new)
    with pytest.raises(roomears.InputError, match="--all"):
        roomears.calibrate(new)


def test_the_joint_map_has_the_talkers_and_no_ghost_and_the_sum_has_ghosts(office, folder, result):
    joint = roomears.fuse(folder)
    assert len(peaks(joint)) == 3 and ghosts(joint, office) == 0
    assert all(math.dist(joint.spots[own.id].place, own.position[:2]) < 0.3 for own in result.talkers)
    assert ghosts(roomears.fuse(folder, rule="sum"), office) > 0


def test_with_all_nodes_but_one_left_out_the_map_is_that_nodes_own(folder):
    alone = roomears.fuse(folder, rule="product", weights={"n1": 0, "n3": 0})
    assert np.corrcoef(alone.likelihood.ravel(), alone.node_maps["n2"].ravel())[0, 1] > 0.999


def test_the_history_sums_any_span_as_a_plain_sum_does(result):
    glimpses = [own.unpacked().shifted(12 * lap).packed() for lap in range(9) for own in result.states]
    history = History(glimpses)
    for start_s, stop_s in [(0, 200), (3.3, 70.1), (40, 41), (300, 400)]:
        fast, plain = history.between(start_s, stop_s), total(g for g in glimpses if start_s <= g.middle_s < stop_s)
        assert fast.labels == plain.labels and REST not in fast.labels[1:]
        np.testing.assert_allclose(fast.sums, plain.sums, rtol=1e-3, atol=1e-3)


def test_the_look_up_agrees_with_the_quadratic_form():
    random = np.random.default_rng(0)
    mics, points = random.normal(0, 0.03, (3, 3)), random.normal(0, 2, (50, 3))
    white = field.whitening(mics, HZ)
    paths = np.einsum("fij,fpj->fpi", white, np.exp(-2j * np.pi * HZ[:, None, None] * field.delays_s(mics, points)))
    paths /= np.sqrt(np.einsum("fij,fjk,fki->f", white, field.diffuse(mics, HZ, 0), white))[:, None, None]
    state = np.einsum("fi,fj->fij", paths[:, 7], paths[:, 7].conj()) / np.square(abs(paths[:, 7])).sum(1)[:, None, None]
    fit = np.einsum("fpi,fij,fpj->p", paths.conj(), state, paths).real / np.square(abs(paths)).sum(axis=(0, 2))
    sums = (state.real + state.imag).reshape(1, len(HZ), 9).swapaxes(1, 2).astype(np.float32)
    np.testing.assert_allclose(Lookup(mics, points).coherence(sums, HZ > 0)[0][0], (3 * fit - 1) / 2, atol=0.02)


def test_fuse_writes_a_picture_and_arrays_with_their_axes_and_replaces_nothing(folder, tmp_path):
    shutil.copytree(folder, own := tmp_path / "copy")
    run("fuse", own, "--exclude", "n3", "--band", "1000:6000", "--span", "2:9", "--height", "1.3")
    run("fuse", own)
    with np.load(own / "fused.npz") as cut, np.load(own / "fused-2.npz") as whole:
        assert cut["likelihood"].shape == (len(cut["y_m"]), len(cut["x_m"]))
        assert [cut[key].tolist() for key in ("weights", "span_s", "height_m")] == [[1, 1, 0], [2, 9], 1.3]
        assert abs(cut["likelihood"] - whole["likelihood"]).max() > 0.2
    assert imread(own / "fused.png").std() > 0.05


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--exclude", "n4", "no node named 'n4'"),
        ("--weight", "n1", "NODE=W"),
        ("--weight", "n1=nan", "weights"),
        ("--band", "8000:9000", "holds no states"),
        ("--span", "50:60", "holds none of the result"),
        ("--rule", "mean", "'joint', 'sum' or 'product'"),
    ],
)
def test_fuse_names_what_is_wrong(folder, option, value, cause):
    with pytest.raises(roomears.InputError, match=cause):
        run("fuse", folder, option, value)
