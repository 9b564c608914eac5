"""Thesis 8.5: Cooperative Wiener-ICA on a ring, in a star and by gossip, with lost messages and a lost node."""

import numpy as np

from roomears.bss.cooperative import Network, Topology
from roomears.common.picture.style import TALKER_COLOURS
from roomears.dsp.units import Floats
from roomears.reproduce.report import Cell, Claim, Plot, Report, Table
from roomears.reproduce.support.plots import legend_above, panels
from roomears.reproduce.support.spread_out import Scene, floor, pair
from roomears.reproduce.trials import Trials

_TOPOLOGIES: dict[Topology, str] = {"ring": "Ring", "star": "Star", "gossip": "Gossip", "cut": "No sharing"}
_LINKED = list(_TOPOLOGIES)[:-1]
_MISHAPS: dict[str, tuple[float, int | None]] = {  # the share of messages lost, and the node that stops
    "20% of messages lost": (0.2, None),
    "60% lost": (0.6, None),
    "Second node lost": (0.0, 1),
    "First node (the hub) lost": (0.0, 0),
}
_MICS = [pair(3.0, 0.9, 0.2), pair(4.9, 2.5, 0.2, (0, 1)), pair(1.1, 2.5, 0.2, (0, 1)), pair(3.2, 4.1, 0.2)]
_PLACES = np.array([[2.3, 2.1], [3.7, 2.9]])
_MEASURES = ["SIR (dB)", "SDR (dB)", "Steps in a row", "Messages", "Megabytes"]
_STOPS_AFTER = 2  # laps

Curves = dict[Topology, Floats]  # (mixture, count of laps, measure)


def run(trials: Trials) -> Report:
    laps = trials.pick([3, 6, 12, 25, 50], [4])
    points = floor(np.arange(1.3, 4.8, 0.1), np.arange(1.1, 4.0, 0.1))[:: trials.pick(1, 7)]
    scenes = {seed: Scene(trials, _MICS, _PLACES, trials.pick(5, 0.5), 4, seed) for seed in trials.seeds(6)}
    curves: Curves = {
        topology: np.array([_curve(scene, topology, laps, points, seed) for seed, scene in scenes.items()])
        for topology in _TOPOLOGIES
    }
    harmed = {
        topology: np.array(
            [
                np.mean([_harmed(scene, topology, laps[-1], points, seed, *mishap) for seed, scene in scenes.items()])
                for mishap in _MISHAPS.values()
            ]
        )
        for topology in _LINKED
    }
    setting = (
        "Four pairs of microphones, 0.2 m wide, stand round two talkers in a room with a measured T60 of 300 ms. Each "
        "of 6 mixtures is 5 s long, in frames of 2,048 samples with a hop of 512. In a lap each node takes one step. "
        "The states give binary masks, ordered by the GSCT, and scored at one microphone with 1,024 taps. The network "
        "is simulated too: a message is one node's Ψ at a byte a weight, it arrives at once or never, and a node that "
        f"gets none uses its own. A lost node stops after {_STOPS_AFTER} laps, and the others know. The thesis leaves "
        "this comparison as future work, so the claims are only those of its section 8.3, put to each topology."
    )
    return Report(setting, _claims(curves), _tables(laps, curves, harmed), [_plot(laps, curves)])


def _curve(scene: Scene, topology: Topology, laps: list[int], points: Floats, seed: int) -> list[list[float]]:
    network, curve = Network(scene.spectra, topology=topology, seed=seed), []
    for more in np.diff(laps, prepend=0):
        network.run(int(more))
        scores = scene.scores_db(network.mixings(), points)
        curve.append([*scores.tolist(), network.rounds, network.messages, network.bytes / 1e6])
    return curve


def _harmed(
    scene: Scene, topology: Topology, laps: int, points: Floats, seed: int, loss: float, lost: int | None
) -> float:
    """The SIR."""
    network = Network(scene.spectra, topology=topology, loss=loss, seed=seed)
    network.run(_STOPS_AFTER)
    if lost is not None:
        network.lose(lost)
    network.run(laps - _STOPS_AFTER)
    return float(scene.scores_db(network.mixings(), points, [node for node in range(len(_MICS)) if node != lost])[0])


def _tables(laps: list[int], curves: Curves, harmed: dict[Topology, Floats]) -> list[Table]:
    by_laps: list[list[Cell]] = [
        [_TOPOLOGIES[topology], count, sir_db, sdr_db, round(rounds), round(messages), megabytes]
        for topology, own in curves.items()
        for count, (sir_db, sdr_db, rounds, messages, megabytes) in zip(laps, own.mean(axis=0).tolist(), strict=True)
    ]
    by_mishap: list[list[Cell]] = [
        [_TOPOLOGIES[topology], float(curves[topology][:, -1, 0].mean()), *own.tolist()]
        for topology, own in harmed.items()
    ]
    return [
        Table("Quality and cost", ["Topology", "Laps", *_MEASURES], by_laps),
        Table(f"SIR (dB) after {laps[-1]} laps", ["Topology", "No mishap", *_MISHAPS], by_mishap),
    ]


def _claims(curves: Curves) -> list[Claim]:
    alone_db = curves["cut"][:, -1, 0]
    return [
        Claim(
            "8.3",
            f"Nodes that share Ψ do better than nodes that do not ({topology}).",
            f"SIR {sir_db.mean():.1f} dB against {alone_db.mean():.1f}, and better in {(sir_db > alone_db).sum()} of "
            f"{len(sir_db)} mixtures",
            bool(sir_db.mean() > alone_db.mean()),
        )
        for topology, sir_db in ((topology, curves[topology][:, -1, 0]) for topology in _LINKED)
    ]


def _plot(laps: list[int], curves: Curves) -> Plot:
    figure, each = panels(3)
    for (topology, own), colour in zip(curves.items(), TALKER_COLOURS, strict=False):
        sir_db, _, rounds, _, megabytes = own.mean(axis=0).T
        for axes, cost in zip(each, (laps, rounds, megabytes), strict=True):
            if np.any(cost):
                axes.plot(cost, sir_db, "o-", color=colour, label=_TOPOLOGIES[topology])
    for axes, name in zip(each, ("Steps at each node", "Steps in a row", "Megabytes sent"), strict=True):
        axes.set(xlabel=name, ylabel="SIR (dB)", xlim=(0, None), ylim=each[0].get_ylim())
    legend_above(figure, each[0], len(curves))
    return Plot("topologies", "Quality against work, time and traffic.", figure)
