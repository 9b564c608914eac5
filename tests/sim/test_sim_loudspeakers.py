import numpy as np
import pytest
import soundfile
from sim_scenes import hiss, lag_of, level_db, node, result_of, scenario, voice_file

from roomears.common.rig import load_rig
from roomears.dsp.units import RATE
from roomears.sim import load_scene, render, scenario_of_kind, score


def loudspeaker(**more):
    return {"name": "tv", "sound": "trains", "position": (3, 1, 1.2), **more}


def read(path):
    return soundfile.read(path, always_2d=True)[0].T


@pytest.mark.parametrize("seed", [1, 502])
def test_television_is_the_office_with_one_more_voice(seed):
    office, television = scenario_of_kind("office", seed), scenario_of_kind("television", seed)
    assert television.model_copy(update={"loudspeakers": []}) == office
    assert television.loudspeakers[0].sound[0] not in {talker.voice for talker in office.talkers}


def test_a_wired_reference_follows_the_microphones_and_leads_the_sound(tmp_path):
    plan = scenario(talkers=[], loudspeakers=[loudspeaker(node="a", delay_s=0.1)])
    scene = render(plan, tmp_path)
    mic, reference = read(scene.recordings[0])
    assert load_rig(scene.rig).nodes[0].reference_channels == [1]
    assert lag_of(mic, reference) == pytest.approx((0.1 + 2 / 343) * RATE, abs=0.2)
    assert load_scene(tmp_path).scenario == plan


def test_a_reference_apart_has_its_own_start_rate_and_channels(tmp_path):
    sound = voice_file(tmp_path, np.array([hiss(3, 1), hiss(3, 2)]).T)
    keys = {"name": "tv", "sound": sound, "positions": [(3, 1, 1.2), (1, 4, 1.2)], "offset_s": -1, "rate_hz": 8000}
    scene = render(scenario(talkers=[], loudspeakers=[keys]), tmp_path / "scene")
    left, right = read(load_rig(scene.rig).loudspeakers[0].file)
    assert len(left) == 4 * 8000 and abs(np.corrcoef(left, right)[0, 1]) < 0.05
    assert np.flatnonzero(abs(left) > 0.01)[0] / 8000 == pytest.approx(1.5, abs=0.01)


@pytest.mark.parametrize("sound", ["trains", "music"])
def test_it_is_as_loud_as_a_talker_and_leaves_the_rest_as_it_was(tmp_path, sound):
    nodes = [node(position=(3, 1.75, 1.35))]
    without = render(scenario(nodes, seconds=6, snr_db=20), tmp_path / "without")
    scene = render(scenario(nodes, seconds=6, snr_db=20, loudspeakers=[loudspeaker(sound=sound)]), tmp_path / "with")
    assert level_db(scene.image(1)) == pytest.approx(level_db(scene.image(0)), abs=2)
    rest = (scene.mixture() - scene.image(1)) / scene.gains
    assert level_db(rest - without.mixture() / without.gains) < level_db(rest) - 60


def test_the_score_takes_it_for_interference_and_no_talker(tmp_path):
    scene = render(scenario(loudspeakers=[loudspeaker()]), tmp_path)
    voice, echo = scene.image(0)[0], scene.image(1)[0]
    figures = score(scene, result_of(scene, [echo, voice + echo / 10]))
    assert (figures.talkers_true, figures.talkers_found, figures.talkers[0].track_id) == (1, 2, 2)
    assert figures.sir_db == pytest.approx(level_db(voice) - level_db(echo) + 20, abs=1)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"node": "b"}, "there is no node 'b'"),
        ({"node": "a", "drift_ppm": 5}, "shares its clock"),
        ({"position": (9, 1, 1)}, "outside the room"),
        ({"sound": ["trains", "music"]}, "1 channels and 2 sounds"),
        ({"name": "a"}, "has that name"),
        ({"turns": [(1, 9)]}, "plays after the end"),
    ],
)
def test_a_mistake_is_named(keys, complaint):
    with pytest.raises(ValueError, match=complaint):
        scenario(loudspeakers=[loudspeaker(**keys)])
