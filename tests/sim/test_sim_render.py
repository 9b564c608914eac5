"""What is rendered obeys the physics and the clocks that the scenario states."""

import shutil
import tracemalloc

import numpy as np
import pytest
import soundfile
from pyroomacoustics.experimental import measure_rt60
from scipy.signal import hilbert, resample_poly
from sim_scenes import hiss, lag_of, level_db, node, scenario, talker, voice_file

from roomears.common.errors import InputError
from roomears.common.rig import load_rig
from roomears.dsp.units import RATE, SOUND_SPEED
from roomears.sim import load_scene, render
from roomears.sim.acoustics import Acoustics
from roomears.sim.demo import render_demo
from roomears.sim.sources import Speech, ceiling_vents, room_noise, talker_sound

WALK = [{"time_s": 0, "position": (2, 1, 1.2)}, {"time_s": 3, "position": (5, 1, 1.2)}]


def test_sound_arrives_late_and_faint_by_its_distance_to_each_turned_microphone(tmp_path):
    dry = hiss(3)
    pair = node(position=(3, 1.5, 1.5), yaw_deg=90, mics=[[0.5, 0, 0], [-0.5, 0, 0]])  # 0.5 and 1.5 m away
    near, far = render(scenario([pair], [talker(voice_file(tmp_path, dry), turns=[(0, 3)])]), tmp_path / "s").mixture()
    assert lag_of(near, dry) == pytest.approx(0.5 / SOUND_SPEED * RATE, abs=0.03)
    assert lag_of(far, dry) == pytest.approx(1.5 / SOUND_SPEED * RATE, abs=0.03)
    assert level_db(near) - level_db(far) == pytest.approx(20 * np.log10(3), abs=0.15)


@pytest.mark.parametrize("t60_s", [0.25, 0.5])
def test_the_room_rings_for_about_its_t60_and_jitter_spares_the_direct_sound(t60_s):
    mics, source = np.array([[2.0, 2.0, 1.2]]), np.array([2.8, 2.6, 1.4])
    response = Acoustics((6, 5, 2.7), t60_s, mics).responses(source, seed=3)[0]
    direct = Acoustics((6, 5, 2.7), 0, mics).responses(source, seed=4)[0]
    assert measure_rt60(response, RATE, decay_db=20) == pytest.approx(t60_s, rel=0.2)
    assert lag_of(response[:110], direct[:110]) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(("offset_s", "drift_ppm", "rate_hz"), [(-1.25, 80, RATE), (0.4, -55, 48_000)])
def test_a_node_records_by_its_own_clock(tmp_path, offset_s, drift_ppm, rate_hz):
    late = node("b", (4, 4, 1), offset_s=offset_s, stop_s=21, drift_ppm=drift_ppm, rate_hz=rate_hz)
    scene = render(scenario([node(), late], seconds=20), tmp_path)
    recorded, rate = soundfile.read(scene.recordings[1])
    assert rate == rate_hz
    assert len(recorded) == pytest.approx((21 - offset_s) * rate * (1 + drift_ppm / 1e6), abs=1)
    recorded, truth = resample_poly(recorded, RATE, rate), scene.mixture()[1]
    for at in (RATE, 18 * RATE):
        own = at - round(offset_s * RATE)
        lag = lag_of(recorded[own : own + 4000], truth[at : at + 4000])
        assert lag == pytest.approx((own + 2000) * drift_ppm / 1e6, abs=0.15)


def test_the_first_node_records_the_synchronous_mixture(tmp_path):
    scene = render(scenario(seconds=9, snr_db=20), tmp_path)
    assert soundfile.read(scene.recordings[0])[0] == pytest.approx(scene.mixture()[0], abs=1e-4)


def test_levels_are_as_stated_and_nothing_clips(tmp_path):
    nodes = [node("a", (2, 2.5, 1.5)), node("b", (4, 2.5, 1.5), gain_db=-6)]
    voice = voice_file(tmp_path, hiss(1))
    talkers = [talker(voice, turns=[(0, 1)]), talker(voice, turns=[(1.5, 2.5)], level_db=-10)]
    scene = render(scenario(nodes, talkers, snr_db=12), tmp_path / "s")
    loud, quiet = scene.image(0), scene.image(1)
    assert level_db(loud[0]) - level_db(loud[1]) == pytest.approx(6, abs=0.01)
    assert level_db(loud) - level_db(quiet) == pytest.approx(10, abs=0.1)
    assert level_db(loud + quiet) - level_db(scene.mixture() - loud - quiet) == pytest.approx(12, abs=0.5)
    assert 0.3 < np.abs(scene.mixture()).max() <= 0.7


def test_turns_take_the_voice_up_where_they_left_it_and_loop_it(tmp_path):
    dry = hiss(1)
    plan = scenario(talkers=[talker(voice_file(tmp_path, dry), turns=[(0.5, 1), (2, 3)], voice_start_s=0.25)])
    spoken = Speech(plan.talkers[0], plan.talkers[0].turns)(0, 3 * RATE)
    assert not spoken[:8000].any() and not spoken[16_000:32_000].any()
    assert spoken[8100:15_900] == pytest.approx(dry[4100:11_900], abs=0.03)
    assert spoken[32_100:47_900] == pytest.approx(np.roll(dry, -12_000)[100:15_900], abs=0.03)


def test_a_stereo_voice_at_another_rate_keeps_its_pitch(tmp_path):
    tone = np.sin(2 * np.pi * 440 * np.arange(44_100) / 44_100)
    voice = voice_file(tmp_path, np.stack([0 * tone, tone], axis=1), 44_100)
    heard = render(scenario(talkers=[talker(voice)]), tmp_path / "s").mixture(RATE, 2 * RATE)[0]
    assert np.abs(np.fft.rfft(heard)).argmax() == 440


def test_a_walker_is_heard_with_the_doppler_shift_and_fades_with_distance(tmp_path):
    voice = voice_file(tmp_path, np.sin(2 * np.pi * 3440 * np.arange(RATE) / RATE))
    heard = hilbert(render(scenario(talkers=[talker(voice, path=WALK)]), tmp_path / "s").mixture()[0])
    turns = np.unwrap(np.angle(heard[RATE : 2 * RATE + 1])) / (2 * np.pi)
    assert turns[-1] - turns[0] == pytest.approx(3440 / (1 + 1 / SOUND_SPEED), abs=0.02)
    assert abs(heard[RATE]) / abs(heard[2 * RATE]) == pytest.approx(3 / 2, rel=0.02)


def test_a_walker_who_has_stopped_sounds_like_one_who_stands():
    arrives = [{"time_s": 0, "position": (3, 2.1, 1.5)}, {"time_s": 0.4, "position": (3, 2.5, 1.5)}]
    plan = scenario(talkers=[talker(path=arrives), talker()], t60_s=0.25)
    room, speech = Acoustics(plan.room.size, 0.25, plan.mic_positions()), Speech(plan.talkers[0], [(0, 3)])
    walker, stander = (talker_sound(who, speech, room, seed=1)(RATE, 2 * RATE) for who in plan.talkers)
    assert level_db(walker - stander) < level_db(stander) - 35


def test_any_cut_into_pieces_gives_the_same_sound():
    plan = scenario(talkers=[talker(), talker(path=WALK)], t60_s=0.2)
    room, speech = Acoustics(plan.room.size, 0.2, plan.mic_positions()), Speech(plan.talkers[0], [(0, 3)])
    for sound in (room_noise(ceiling_vents(room, 1), 1), *(talker_sound(who, speech, room, 1) for who in plan.talkers)):
        whole = sound(-500, 20_000)
        assert level_db(np.hstack([sound(-500, 7001), sound(7001, 20_000)]) - whole) < level_db(whole) - 70


def test_the_truth_renders_again_to_the_same_bytes_and_another_seed_does_not(tmp_path):
    nodes = [node("büro कमरा", survey_error_m=0.02), node("b", (4, 4, 1), drift_ppm=30)]
    first = render(scenario(nodes, [talker(), talker("trains", path=WALK)], t60_s=0.15, snr_db=20), tmp_path / "1")
    again = render(load_scene(first.folder).scenario, tmp_path / "2")
    other = render(first.scenario.model_copy(update={"seed": 9}), tmp_path / "3")
    for ours, same, different in zip(*([s.rig, *s.recordings] for s in (first, again, other)), strict=True):
        assert ours.read_bytes() == same.read_bytes() != different.read_bytes()


def test_the_rig_is_off_by_the_survey_error_and_gives_no_clock_away(tmp_path):
    errors = {"survey_error_m": 0.05, "survey_error_deg": 3}
    nodes = [node(f"n{n}", (0.5 + n / 8, 1, 1), offset_s=n / 100, **errors) for n in range(40)]
    scene = render(scenario(nodes, [], seconds=2), tmp_path)
    surveyed = load_rig(scene.rig).nodes
    assert np.std([s.position for s in surveyed] - scene.scenario.mic_positions()) == pytest.approx(0.05, rel=0.25)
    assert np.std([s.yaw_deg for s in surveyed]) == pytest.approx(3, rel=0.3)
    assert [s.file for s in surveyed] == scene.recordings and "offset" not in scene.rig.read_text()


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(seconds):
        tracemalloc.start()
        render(scenario([node(mics=[[0.1, 0, 0], [0, 0, 0]])], seconds=seconds), tmp_path / str(seconds))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(150) < 1.1 * peak(10)


def test_a_folder_with_files_in_it_is_left_alone(tmp_path):
    (tmp_path / "a.wav").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        render(scenario(), tmp_path)
    with pytest.raises(InputError, match="cannot be written"):
        render(scenario(), tmp_path / "a.wav")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_scene_too_large_for_the_disk_is_refused_before_it_is_rendered(tmp_path, monkeypatch):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=10**8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(InputError, match=r"needs 1\.6 GB"):
        render(scenario(seconds=4 * 3600), tmp_path / "s")


def test_an_interrupt_leaves_nothing(tmp_path):
    def interrupt(share):
        if share > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        render(scenario(), tmp_path / "s", interrupt)
    assert not any(tmp_path.iterdir())


def test_in_the_demo_three_talkers_are_mostly_heard_at_once(tmp_path):
    assert [soundfile.info(spec.file).channels for spec in load_rig(render_demo(tmp_path)).nodes] == [4, 4, 4]
    scene = load_scene(tmp_path)
    power = np.array([(scene.image(who, 0, 14 * RATE)[0].reshape(14, -1) ** 2).mean(axis=1) for who in range(3)])
    assert (power > 0.03 * power.max(axis=1, keepdims=True)).all(axis=0).sum() >= 8
