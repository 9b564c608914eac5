"""Lets the console act on a simulation's nodes."""

from roomears.common.errors import InputError
from roomears.common.tomlfile import did_you_mean
from roomears.console.api import LinkView, Sabotage, Simulated
from roomears.sim.live.fleet import Fleet
from roomears.sim.live.node_program import Link


class FleetSaboteur:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def view(self, node: str) -> Simulated | None:
        if (process := self._fleet.processes.get(node)) is None:
            return None
        link = self._fleet.link_of(node)
        figures = round(100 * link.loss, 6), round(1000 * link.delay_s, 6), round(1000 * link.jitter_s, 6)
        view = LinkView(loss_percent=figures[0], delay_ms=figures[1], jitter_ms=figures[2])
        return Simulated(is_running=process.status is None, is_cut=link.is_cut, link=view)

    def obey(self, order: Sabotage) -> None:
        fleet, name = self._fleet, order.node
        if name not in fleet.processes:
            raise InputError(f"The simulation has no node named {name!r}.{did_you_mean(name, list(fleet.processes))}")
        match order.act:
            case "kill":
                fleet.kill(name)
            case "revive":
                fleet.revive(name)
            case "cut" | "mend":
                fleet.cut(name, order.act == "cut")
            case "spoil":
                view = order.link or LinkView(loss_percent=0, delay_ms=0, jitter_ms=0)
                link = Link(loss=view.loss_percent / 100, delay_s=view.delay_ms / 1000, jitter_s=view.jitter_ms / 1000)
                fleet.spoil(name, link.model_copy(update={"is_cut": fleet.link_of(name).is_cut}))
