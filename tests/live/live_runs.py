"""A scene played through the live network on virtual time."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import soundfile

from benchmarks.live.quality import quality, tail_of
from roomears.common.rig import load_rig
from roomears.common.track import Track
from roomears.common.updates import Status, Update
from roomears.coordinator.live.coordinator import LiveCoordinator
from roomears.coordinator.live.events import Notice, Revision
from roomears.coordinator.options import Options
from roomears.dsp.units import RATE
from roomears.sim.virtual import Feed, VirtualNetwork


@dataclass
class Run:
    """`updates` are with the scene's time at which each came. `events` are all of them, in order."""

    scene: object
    updates: list = field(default_factory=list)
    events: list = field(default_factory=list)
    mics_sent: int = 0

    @property
    def status(self):
        return next(event for event in reversed(self.events) if isinstance(event, Status))

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]

    @property
    def lead_s(self):
        return self.status.nodes[0].offset_s

    def tracks(self, revised=False):
        samples = defaultdict(lambda: np.zeros(self.scene.scenario.length + 8 * RATE, np.float32))
        for event in self.events:
            update = event.update if revised and isinstance(event, Revision) else event
            for talker in update.talkers if isinstance(update, Update) else ():
                if talker.audio is not None:
                    start = round(talker.start_s * RATE)
                    samples[talker.id][max(start, 0) : max(start + len(talker.audio), 0)] = talker.audio[
                        max(-start, 0) :
                    ]
        return {talker: audio for talker, audio in samples.items() if audio.any()}

    def quality(self, after_s=0.0, revised=False):
        tracks = []
        for audio in self.tracks(revised).values():
            tracks.append(Track())
            tracks[-1].add(0, audio)
        return quality(tail_of(self.scene, after_s), tracks, self.lead_s)

    def places(self, talker):
        """(the scene's time, x, y) for each update in which a talker has a position."""
        told = [
            (update.time_s - self.lead_s, own)
            for _, update in self.updates
            for own in update.talkers
            if own.id == talker
        ]
        return np.array([(at_s, *own.position[:2]) for at_s, own in told if own.position])


def play(
    scene, options=None, rig=True, known=(), prepare=None, late_s=None, until_s=None, raw=False, **network_options
):
    """`rig` is True for the scene's own. `prepare` plans mishaps. `late_s` is by node, a delay its device hides."""
    rig, scenario = load_rig(scene.rig) if rig is True else rig or None, scene.scenario
    feeds = {}
    for node in scenario.recorded:
        audio = soundfile.read(scene.folder / node.file_name, dtype="float32", always_2d=True)[0].T
        feeds[node.name] = Feed(audio, node.rate_hz, node.offset_s + (late_s or {}).get(node.name, 0))
    options = options or Options()
    network = VirtualNetwork(
        lambda at: LiveCoordinator(rig, options, at, known=known, raw=raw), feeds, **network_options
    )
    if prepare:
        prepare(network)
    run = Run(scene)
    for event in network.run(until_s or scenario.seconds - 0.1):
        run.events.append(event)
        if isinstance(event, Update):
            run.updates.append((network.now_s, event))
    run.mics_sent = max(len(reel.mics) for reel in network.coordinator._separator.timeline.reels.values())
    run.events += network.close()
    return run
