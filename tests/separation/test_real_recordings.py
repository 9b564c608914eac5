"""Recordings as they really come: each gives good tracks, with a warning where something was mended."""

import numpy as np
import pytest
import soundfile
import soxr

import roomears
from roomears.common.rig import load_rig
from roomears.sim import score
from roomears.sim.mishaps import drifting, dropped, repeated

RATE = 16_000


@pytest.fixture(scope="module")
def clean_db(office):
    return score(office, roomears.separate(office.rig)).sdr_gain_db


@pytest.fixture(scope="module")
def noise(office):
    return office.mixture() - sum(office.image(talker) for talker in range(3))


def resampled(audio, rate):
    return soxr.resample(audio.T, RATE, rate).T


def with_files(office, folder, **takes):
    """Each take is a node's audio as one array for each file, their rate and their suffix."""
    rig, files = load_rig(office.rig), {}
    for name, (parts, rate, suffix) in takes.items():
        files[name] = [folder / f"{name}-{number}.{suffix}" for number in range(len(parts))]
        for path, part in zip(files[name], parts, strict=True):
            soundfile.write(path, part.T, rate)
    nodes = [own.model_copy(update={"files": files[own.name]}) if own.name in files else own for own in rig.nodes]
    return rig.model_copy(update={"nodes": nodes})


def as_nodes(office, mixture):
    audio = {f"n{node + 1}": mixture[4 * node : 4 * node + 4, 300 * node :] for node in range(3)}
    return roomears.separate(office.rig, audio=audio, rate=RATE)


def named(result):
    return sorted((fault.node, fault.kind) for fault in result.faults)


def test_slips_and_wander_are_mended(office, recordings, clean_db):
    wander_ppm = 200 + 30 * np.sin(np.arange(recordings["n3"].shape[1]) / (2 * RATE))
    audio = {
        "n1": dropped(recordings["n1"], 6 * RATE, 512),
        "n2": repeated(recordings["n2"], 9 * RATE, 512),
        "n3": drifting(recordings["n3"], wander_ppm),
    }
    result = roomears.separate(office.rig, audio=audio, rate=RATE)
    assert named(result) == [("n1", "dropped buffer"), ("n2", "repeated buffer")]
    assert "lacks 512 samples at 6.000 s" in result.warnings[0] and result.duration_s == pytest.approx(12, abs=1e-3)
    assert len(result.talkers) == 3 and score(office, result).sdr_gain_db > clean_db - 4


def test_a_telephone_rate_takes_no_treble_from_the_tracks(office, recordings, clean_db, tmp_path):
    low, high = (
        ([resampled(recordings["n1"], 8000)], 8000, "wav"),
        (resampled(recordings["n2"], 192_000), 192_000, "w64"),
    )
    result = roomears.separate(with_files(office, tmp_path, n1=low, n2=high))
    found = score(office, result)
    assert not result.faults and found.talkers_found == 3 and found.nodes_used == 1
    assert found.sdr_gain_db > clean_db - 3 and found.colouring_db < 1.5


def test_a_wrong_header_and_an_unfinished_one(office, recordings, clean_db, tmp_path):
    takes = {"n1": ([recordings["n1"]], 8000, "flac"), "n2": ([recordings["n2"]], RATE, "wav")}
    rig = with_files(office, tmp_path, **takes)
    with (tmp_path / "n2-0.wav").open("r+b") as file:
        file.seek(40)
        file.write(bytes(4))
    result = roomears.separate(rig)
    assert named(result) == [("n1", "sample rate"), ("n2", "damaged file")]
    assert score(office, result).sdr_gain_db > clean_db - 0.1 and result.duration_s == pytest.approx(12, abs=1e-3)


@pytest.mark.thorough
def test_lossy_files(office, recordings, tmp_path):
    takes = {"n2": ([recordings["n2"]], RATE, "ogg"), "n3": (recordings["n3"], RATE, "mp3")}
    found = score(office, roomears.separate(with_files(office, tmp_path, **takes)))
    assert found.talkers_found == 3 and found.nodes_used == 1 and found.sdr_gain_db > 13


def test_a_node_that_stops_halfway(office, recordings, clean_db):
    found = score(office, roomears.separate(office.rig, audio={"n2": recordings["n2"][:, : 7 * RATE]}, rate=RATE))
    assert found.talkers_found == 3 and found.nodes_used == 1 and found.sdr_gain_db > clean_db - 4


@pytest.mark.parametrize(("phones", "least_db"), [(["n1", "n2"], 17), (["n1", "n2", "n3"], 10)])
def test_phones(office, recordings, phones, least_db):
    audio = [own[0] if name in phones else own for name, own in recordings.items()]
    found = score(office, roomears.separate(audio, rate=RATE))
    assert found.talkers_found == 3 and found.nodes_used == 1 and found.sdr_gain_db > least_db


def test_a_fan_is_no_talker_and_no_other_room(office, noise):
    result = as_nodes(office, noise)
    assert not result.talkers and {kind for _, kind in named(result)} <= {"steady noise"}


@pytest.mark.parametrize("talkers", [0, 1])
def test_a_fan_that_turns_is_no_talker(office, noise, talkers):
    turning = noise * (1 + 0.3 * np.sin(2 * np.arange(noise.shape[1]) / RATE))
    assert len(as_nodes(office, turning + talkers * office.image(0)).talkers) == talkers


@pytest.mark.parametrize("kept", [slice(4 * RATE, 5 * RATE), slice(None)], ids=["alone", "amid noise"])
def test_one_second_of_one_talker(office, noise, kept):
    speech = office.image(0) * (np.arange(noise.shape[1]) // RATE == 4)
    (talker,) = as_nodes(office, (speech + noise)[:, kept]).talkers
    images, track = speech[:, 4 * RATE : 5 * RATE][:, 1000:-1000], talker.audio[0 if kept.start else 4 * RATE :][:RATE]
    likeness = max(abs(np.correlate(track, image)).max() / np.linalg.norm(image) for image in images)
    assert likeness > 0.85 * np.linalg.norm(track)
    assert sum(end - start for start, end in talker.segments) < 1.3
