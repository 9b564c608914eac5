import pytest

from roomears.coordinator.live import members, pacer, separator
from roomears.coordinator.live.coordinator import LiveCoordinator
from roomears.coordinator.live.herald import Herald
from roomears.node.ring import Member
from roomears.sim.faults.schedule import KINDS, draw
from roomears.sim.faults.trial import try_seed

SEEDS = range(25)


@pytest.mark.parametrize(
    "seed", [*SEEDS[:10], *(pytest.param(seed, marks=pytest.mark.thorough) for seed in SEEDS[10:])]
)
def test_the_network_comes_through_a_schedule(seed):
    assert try_seed(seed).breaches == []


def test_the_sample_has_every_kind_of_fault_and_a_seed_repeats():
    assert {fault.kind for seed in SEEDS for fault in draw(seed).faults} == set(KINDS)
    assert try_seed(3) == try_seed(3)


def never_renews_a_token(patch):
    for name in ("_LOST_S", "_MOST_PATIENCE_S"):
        patch.setattr(pacer, name, 1e9)


def obeys_an_order_twice(patch):
    patch.setattr(Member, "_is_stale", lambda *_: False)


def waits_for_the_dead(patch):
    patch.setattr(members, "_GONE_S", 2.5)
    patch.setattr(members, "_DEAF_S", 2.5)
    patch.setattr(separator, "_STALLED_S", 2.5)


def turns_away_the_returning(patch):
    patch.setattr(members.Members, "objection", lambda self, _, pulse: "No." if _has_left(self, pulse.node) else None)


def _has_left(everyone, name):
    return everyone.get(name) and not everyone.get(name).present


def repeats_updates(patch):
    announce = Herald.announce
    patch.setattr(Herald, "announce", lambda *arguments: 2 * announce(*arguments))


def keeps_every_message(patch):
    handle = LiveCoordinator.handle

    def hoarding(self, peer, message, now_s):
        vars(self).setdefault("kept", []).append(message)
        return handle(self, peer, message, now_s)

    patch.setattr(LiveCoordinator, "handle", hoarding)


@pytest.mark.parametrize(
    ("sabotage", "rule"),
    [
        (never_renews_a_token, "unhealed"),
        (obeys_an_order_twice, "doubled"),
        (waits_for_the_dead, "not whole"),
        (turns_away_the_returning, "not back"),
        (repeats_updates, "gap"),
        (keeps_every_message, "memory"),
    ],
)
def test_each_check_can_fail(sabotage, rule, monkeypatch):
    try_seed(0)  # the quiet run is measured on sound code
    sabotage(monkeypatch)
    seeds = [seed for seed in range(100) if draw(seed).names == draw(0).names]
    assert any(breach.startswith(rule) for seed in seeds for breach in try_seed(seed).breaches)
