"""From a scenario to a scene's folder, a few seconds at a time."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from roomears.common.destination import nearest_existing
from roomears.common.errors import InputError
from roomears.common.rig import LoudspeakerSpec, NodeSpec, Rig, Room
from roomears.common.tomltext import to_toml
from roomears.dsp.units import RATE, Floats
from roomears.sim.acoustics import Acoustics
from roomears.sim.measured import MeasuredScenario
from roomears.sim.recorder import Recorder
from roomears.sim.scenario import Scenario, SimNode
from roomears.sim.scene import GAINS, IMAGE_TYPE, IMAGES, MIXTURE, PIECE, RESPONSES, SCENARIO, TRUTH, Scene, pieces
from roomears.sim.sources import Playback, Sound, Speech, ceiling_vents, room_noise, talker_sound, through

PEAK = 0.7
NOISE_CREST = 6
Progress = Callable[[float], object]


def render(scenario: Scenario, folder: str | os.PathLike[str], progress: Progress = lambda share: None) -> Scene:
    """Writes the scene into a new or empty folder, whole or not at all. `progress` is told the share that is done."""
    scene = Scene(Path(folder), scenario, np.ones(scenario.mic_count, np.float32))
    speeches = [Speech(talker, scenario.turns_of(talker)) for talker in scenario.talkers]
    playbacks = [Playback(own, scenario.turns_of(own)) for own in scenario.loudspeakers]
    recorders = _recorders(scene)
    gain_rng, survey_rng, room_rng = np.random.default_rng(scenario.seed).spawn(3)
    with _fresh_folder(scene, _size_bytes(scenario, recorders)):
        noise, sources, ring_s = _sounds(scenario, speeches, playbacks, room_rng)
        speech_rms, peaks = _store_images(scene, sources, ring_s, lambda share: progress(share / 2))
        noise_rms = (speech_rms or 1.0) * 10 ** (-scenario.noise.snr_db / 20)
        gains = _mic_gains(scenario, gain_rng)
        gains *= PEAK / (gains * (peaks + NOISE_CREST * noise_rms)).max()
        scene = replace(scene, gains=gains)
        _record(scene, noise, noise_rms, playbacks, recorders, lambda share: progress((1 + share) / 2))
        _describe(scene, survey_rng)
    return scene


def _sounds(
    scenario: Scenario, speeches: list[Speech], playbacks: list[Playback], rng: np.random.Generator
) -> tuple[Sound, list[Sound], float]:
    """The noise, each talker and then each loudspeaker, and for how long the room rings."""
    noise_seed, *seeds = rng.integers(2**62, size=1 + len(speeches)).tolist()
    if isinstance(scenario, MeasuredScenario):
        vents, responses = scenario.acoustics()
        sounds = [through(own, dry) for own, dry in zip(responses, speeches, strict=False)]
        played, ring_s = responses[len(speeches) :], max((own.shape[1] for own in responses), default=0) / RATE
    else:
        acoustics = Acoustics(scenario.room.size, scenario.room.t60_s, scenario.mic_positions())
        talkers = zip(scenario.talkers, speeches, seeds, strict=True)
        sounds = [talker_sound(who, dry, acoustics, seed) for who, dry, seed in talkers]
        places = np.array([position for own in scenario.loudspeakers for position in own.positions])
        played = [acoustics.responses(place, int(rng.integers(2**62))) for place in places]
        vents, ring_s = ceiling_vents(acoustics, noise_seed), 2 * scenario.room.t60_s
    channels = _runs([own.channel_count for own in scenario.loudspeakers])
    sounds += [own.image([played[at] for at in run]) for own, run in zip(playbacks, channels, strict=True)]
    return room_noise(vents, noise_seed), sounds, ring_s


def _runs(counts: list[int]) -> list[list[int]]:
    """The numbers from 0, dealt out in runs of these lengths."""
    return [list(range(*edges)) for edges in pairwise(accumulate(counts, initial=0))]


def _store_images(scene: Scene, sources: list[Sound], ring_s: float, progress: Progress) -> tuple[float, Floats]:
    """Returns the speech's RMS over the scene, and the peak at each microphone: the levels are set from them.

    Loudspeakers count as speech only if nobody talks, so that adding one leaves the noise as it was.
    """
    speaking = len(scene.scenario.talkers) or len(sources)
    length, energy, peaks = scene.scenario.length, 0.0, np.zeros(len(scene.gains))
    end = length + round((ring_s + 0.5) * RATE)  # a node may go on, and hear the room ring
    for start in range(0, end, PIECE):
        speech = np.zeros((len(scene.gains), PIECE), np.float32)
        for number, source in enumerate(sources):
            image = source(start, start + PIECE)
            scene.store_image(number, start, image)
            speech += image
            if number + 1 == speaking:
                energy += float(np.square(speech).sum(dtype=np.float64))
        peaks = np.maximum(peaks, np.abs(speech).max(axis=1))
        progress(min((start + PIECE) / end, 1))
    return (energy / length / len(scene.gains)) ** 0.5, peaks


def _mic_gains(scenario: Scenario, rng: np.random.Generator) -> Floats:
    gains_db = [node.gain_db + node.mic_gain_spread_db * rng.uniform(-1, 1, node.mic_count) for node in scenario.nodes]
    return np.asarray(10 ** (np.concatenate(gains_db) / 20), np.float32)


def _recorders(scene: Scene) -> list[Recorder]:
    scenario = scene.scenario
    counts = [node.mic_count for node in scenario.nodes] + [own.channel_count for own in scenario.loudspeakers]
    owners = [node.name for node in scenario.nodes] + [own.node or own.name for own in scenario.loudspeakers]
    recorders = [Recorder(scene.folder / MIXTURE, (0, scenario.length), list(range(scenario.mic_count)), 24)]
    for own in scenario.recorded:
        rows = [row for owner, run in zip(owners, _runs(counts), strict=True) if owner == own.name for row in run]
        path = scene.folder / own.file_name
        recorders.append(Recorder(path, scenario.span_of(own), rows, 16, own.rate_hz, own.drift_ppm))
    return recorders


def _record(
    scene: Scene,
    noise: Sound,
    noise_rms: float,
    playbacks: list[Playback],
    recorders: list[Recorder],
    progress: Progress,
) -> None:
    first, last = min(recorder.span[0] for recorder in recorders), max(recorder.span[1] for recorder in recorders)
    with ExitStack() as files:
        for recorder in recorders:
            files.enter_context(recorder.open())
        for start, stop in pieces(first, last):
            mixture = noise_rms * scene.gains[:, None] * noise(start, stop)
            for source in range(len(scene.scenario.sources)):
                mixture += scene.image(source, start, stop)
            rows = np.concatenate([mixture, *(own.reference(start, stop) for own in playbacks)])
            for recorder in recorders:
                recorder.hear(start, rows)
            progress((stop - first) / (last - first))


def _describe(scene: Scene, rng: np.random.Generator) -> None:
    """The rig comes last, so that a folder left by a crash cannot be taken for a whole scene."""
    scenario = scene.scenario
    room = Room(size=scenario.room.size) if scenario.room else None
    nodes = [_wired(_surveyed(node, room, rng), node.mic_count, scenario) for node in scenario.nodes]
    apart = [LoudspeakerSpec(name=own.name, file=Path(own.file_name)) for own in scenario.recorded[len(nodes) :]]
    rig = Rig(room=room, nodes=nodes, loudspeakers=apart)
    if isinstance(scenario, MeasuredScenario):  # a copy, since places may be added or replaced later
        shutil.copyfile(scenario.responses, scene.folder / RESPONSES)
        scenario = scenario.model_copy(update={"responses": Path(RESPONSES).relative_to(TRUTH)})
    np.save(scene.folder / GAINS, scene.gains)
    (scene.folder / SCENARIO).write_text(to_toml(scenario), "utf-8")
    scene.rig.write_text(to_toml(rig), "utf-8")


def _surveyed(node: SimNode, room: Room | None, rng: np.random.Generator) -> NodeSpec:
    """A measured room's node may have no pose."""
    walls = (0, room.size) if room else (-np.inf, np.inf)
    position = node.position and np.clip(rng.normal(node.position, node.survey_error_m), *walls).round(3).tolist()
    yaw_deg = None if node.yaw_deg is None else round(rng.normal(node.yaw_deg, node.survey_error_deg), 1)
    return NodeSpec(name=node.name, file=Path(node.file_name), position=position, yaw_deg=yaw_deg, mics=node.mics)


def _wired(node: NodeSpec, mics: int, scenario: Scenario) -> NodeSpec:
    """The references of the loudspeakers that are wired to it follow its microphones."""
    count = sum(own.channel_count for own in scenario.loudspeakers if own.node == node.name)
    return node.model_copy(update={"reference_channels": list(range(mics, mics + count))}) if count else node


def _size_bytes(scenario: Scenario, recorders: list[Recorder]) -> int:
    """At least this much is written."""
    spoken_s = sum(end - start for own in scenario.sources for start, end in scenario.turns_of(own))
    images = spoken_s * RATE * scenario.mic_count * np.dtype(IMAGE_TYPE).itemsize
    return int(images) + sum(recorder.size_bytes for recorder in recorders)


@contextmanager
def _fresh_folder(scene: Scene, size_bytes: int) -> Iterator[None]:
    is_new = not os.path.lexists(scene.folder)
    try:
        _check_folder(scene.folder, size_bytes)
        (scene.folder / IMAGES).mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{scene.folder}: cannot be written to: {error.strerror}. Choose another folder.") from None
    try:
        yield
    except BaseException:
        shutil.rmtree(scene.folder / TRUTH, ignore_errors=True)
        for path in (scene.rig, *(scene.folder / own.file_name for own in scene.scenario.recorded)):
            path.unlink(missing_ok=True)
        if is_new:
            with suppress(OSError):
                scene.folder.rmdir()
        raise


def _check_folder(folder: Path, size_bytes: int) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty. A scene needs a new or empty folder; choose another.")
    disk = shutil.disk_usage(nearest_existing(folder))
    if disk.total > 0 and disk.free < size_bytes:
        raise InputError(
            f"{folder}: the scene needs {size_bytes / 1e9:.1f} GB and {disk.free / 1e9:.1f} GB is free. "
            "Shorten it, or choose another disk."
        )
