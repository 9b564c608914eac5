"""Nodes, a coordinator and clients, on real sockets."""

import threading
import time
from collections import Counter
from itertools import islice

import numpy as np
import pytest
import zmq
from wire_parts import ANY_PORT, until

import roomears
from roomears.common.codec import VERSION, encode
from roomears.common.membership import Beat, Knock, Pulse, Refusal, Sound
from roomears.common.messages import States, Token
from roomears.common.rig import NodeSpec
from roomears.common.updates import LiveTalker, Mute, Status, Subscribe, Update
from roomears.runtime.capture import device
from roomears.runtime.capture.player import FilePlayer
from roomears.runtime.network import connection, standing
from roomears.runtime.network.feeds import DeviceFeed
from roomears.runtime.network.sockets import LARGEST_MESSAGE, Sockets

ODD = np.ones((1, 1, 1, 3), np.float32)


def states(client):
    return {node.name: node.state for node in client.status.nodes}


def ring_turns(client, names):
    return until(lambda: sorted(client.status.ring) == names)


class Tally(Counter):
    """A spoiler that only counts."""

    def __call__(self, message, outgoing):
        self[type(message), outgoing] += 1
        return 0.0

    def grows(self, kind, outgoing):
        before = self[kind, outgoing]
        return until(lambda: self[kind, outgoing] > before + 2)


def test_nodes_wait_for_a_coordinator_and_everyone_rejoins_its_successor(network):
    network.coordinator().close()
    nodes = [network.node(name) for name in "ab"]
    until(lambda: nodes[0].told(f"Waiting for a coordinator at {network.address}"))
    first = network.coordinator()
    client = network.client()
    ring_turns(client, ["a", "b"])
    assert next(client).time_s < next(client).time_s
    first.close()
    zero_utc_s = client.status.zero_utc_s
    second = network.coordinator()
    until(lambda: (client.status.zero_utc_s or 0) > zero_utc_s + 0.2)
    ring_turns(client, ["a", "b"])
    nodes[0].close()
    until(lambda: second.told("Node a left"))
    assert nodes[0].driver.traffic.sent > 32_000 and nodes[0].driver.traffic.received > 1000
    assert not any(own.error or own.told("dropped") for own in (first, second, *nodes))


def test_rubbish_from_a_keyed_peer_leaves_everything_running(network):
    coordinator, tally = network.coordinator(), Tally()
    node, _ = network.node("a", spoil=tally), network.node("b")
    client = network.client()
    ring_turns(client, ["a", "b"])
    rubbish = [b"", b"\xff" * 999, encode(Knock(node="x"))[:-1], b"RE\x09", encode(Refusal(reason="stop"))]
    rubbish += [encode(Token(block=0, epoch=epoch, lap=0, psi=ODD)) for epoch in (0, 10**9)]
    rubbish += [encode(States(node="a", epoch=0, weights=ODD))]
    for address, kind in ((network.address, zmq.DEALER), (node.driver.ring_address, zmq.PUSH)):
        peer = network.peer(address, kind=kind)
        for data in rubbish * 20:
            peer.socket.send(data)
        peer.socket.send_multipart([encode(Mute(node="a"))] * 500)
        network.peer(address, kind=kind).socket.send(encode(Mute(node="a")) + bytes(2 * LARGEST_MESSAGE))
    until(lambda: node.told("dropped") and coordinator.told("malformed"))
    assert tally.grows(Token, False) and tally.grows(States, True)
    before_s = client.status.time_s
    until(lambda: next(client).time_s > before_s)
    assert states(client)["a"] == "live" and not tally[Refusal, False]
    assert not (node.error or coordinator.error)
    assert len(node.told("dropped")) == len(coordinator.told("malformed")) == 1


def test_a_message_past_the_limit_or_in_parts_never_arrives(key, network, closed):
    sockets = closed(Sockets(key))
    socket, address = sockets.listen(zmq.PULL, ANY_PORT)
    network.peer(address, kind=zmq.PUSH).socket.send(bytes(LARGEST_MESSAGE + 100))
    peer = network.peer(address, kind=zmq.PUSH)
    peer.socket.send_multipart([b"one", b"two"])
    peer.socket.send(bytes(LARGEST_MESSAGE))
    assert [len(parcel.data) for parcel in until(lambda: list(sockets.receive(socket)))] == [LARGEST_MESSAGE]
    assert not socket.poll(100)


def test_a_wrong_key_is_named(network, other_key):
    coordinator = network.coordinator()
    node = network.node("a", key=other_key)
    with pytest.raises(roomears.InputError, match=r"Wrong key.*other\.key"):
        roomears.connect(str(network.address), other_key.path, wait_s=40)
    assert "Wrong key" in str(until(lambda: node.error)) and not coordinator.told("joined")


def test_a_node_that_has_joined_outlasts_a_spell_of_another_key(network, other_key):
    first, node = network.coordinator(), network.node("a")
    until(lambda: first.told("joined"))
    first.close()
    network.key = other_key
    network.coordinator()
    assert until(lambda: node.told("Wrong key")) and node.thread.is_alive()


def test_no_coordinator_is_a_connection_error(network):
    network.coordinator().close()
    with pytest.raises(ConnectionError, match=f"No coordinator answers at {network.address}"):
        network.client(wait_s=0.2)


def test_a_doubled_name_is_refused_but_a_ghost_is_outlasted(network):
    coordinator, ghost = network.coordinator(), network.peer()
    ghost.send(Pulse(node="a", instance=1, clock_s=0, ring_port=1))
    ghost.first(Beat)
    node = network.node("a")
    until(lambda: node.told("has joined"))
    twin = network.node("a")
    assert "name 'a' is taken" in str(until(lambda: twin.error))
    assert isinstance(twin.error, roomears.InputError) and not node.error and not coordinator.told("left")


def test_the_coordinator_names_both_versions_and_answers_in_its_own(network):
    coordinator, peer = network.coordinator(), network.peer()
    peer.socket.send(b"RE\x09 from the future")
    assert f"version {VERSION}" in peer.first(Refusal).reason
    assert coordinator.told(f"version 9, and this roomears speaks version {VERSION}")


def test_a_node_and_a_client_name_both_versions(network, key, closed, monkeypatch):
    monkeypatch.setattr(standing, "_QUIET_S", 0)
    sockets, stop = closed(Sockets(key)), threading.Event()
    socket, network.address = sockets.listen(zmq.ROUTER, ANY_PORT)

    def answer():
        while not stop.wait(0.01):
            for parcel in sockets.receive(socket, routed=True):
                sockets.send(socket, b"RE\x09 from the future", parcel.route)

    (future := threading.Thread(target=answer)).start()
    try:
        node, both = network.node("a"), f"version 9, and this roomears speaks version {VERSION}"
        with pytest.raises(roomears.InputError, match=both):
            network.client()
        assert until(lambda: node.told(both)) and not node.error
    finally:
        stop.set()
        future.join()


def test_a_muted_node_closes_its_device_and_no_restart_unmutes_it(network, hiss, monkeypatch):
    opened = []
    monkeypatch.setattr(device, "Device", lambda *_: opened.append(FilePlayer(hiss)) or opened[-1])
    first, tally = network.coordinator(), Tally()
    node, client = network.node("a", feed=DeviceFeed("card"), spoil=tally), network.client()
    tally.grows(Sound, True)
    network.peer().send(Mute(node="a"))
    until(lambda: states(client) == {"a": "muted"} and opened[-1].ended)
    sounds = tally[Sound, True]
    first.close()
    second = network.coordinator("elsewhere")
    until(lambda: second.told("Node a joined"))
    node.close()
    network.node("a", feed=DeviceFeed("card"), spoil=tally)
    tally.grows(Beat, False)
    assert (tally[Sound, True], len(opened)) == (sounds, 1)
    network.peer().send(Mute(node="a", muted=False))
    assert tally.grows(Sound, True) and len(opened) == 2


def test_the_rig_names_the_device_and_how_many_channels_it_needs(hiss, monkeypatch):
    asked = []
    monkeypatch.setattr(device, "Device", lambda *setting: asked.append(setting) or FilePlayer(hiss))
    part = NodeSpec(name="a", device="array", channels=[1, 2], reference_channels=[5])
    for feed in (DeviceFeed(), DeviceFeed("mine")):
        assert feed.source(part, muted=False) is feed.source(part, muted=False)
    assert asked == [("array", 6), ("mine", 6)]
    with pytest.raises(roomears.InputError, match="--device"):
        DeviceFeed().source(NodeSpec(name="a"), muted=False)


def test_a_spoiler_delays_and_loses_messages(network):
    def spoil(message, outgoing):
        return None if isinstance(message, Sound) else 0.05

    network.coordinator()
    network.node("a", spoil=spoil)
    client = network.client()
    until(lambda: states(client) == {"a": "live"} and client.status.nodes[0].round_trip_ms)
    assert client.status.nodes[0].round_trip_ms >= 100 and client.status.zero_utc_s is None


def test_a_slow_loop_loses_old_updates_and_stays_subscribed(network, monkeypatch):
    monkeypatch.setattr(connection, "_MOST_UPDATES", 4)
    network.coordinator()
    network.node("a")
    slow, quick = network.client(), network.client()
    first_s = next(slow).time_s
    until(lambda: next(quick).time_s > first_s + 1.5 and slow.status.time_s > first_s + 1.5)
    assert next(slow).time_s > first_s + 0.5
    assert until(lambda: next(slow).time_s > first_s + 2)
    slow.close()
    assert list(slow) == []


def test_a_client_that_never_reads_holds_up_nobody_and_fills_no_queue(network, monkeypatch):
    coordinator, numbers = network.coordinator(), iter(range(1000))
    deaf, client = network.peer(), network.client(audio=False)
    deaf.send(Subscribe(updates=True, audio=True))
    deaf.first(Status)
    talker = LiveTalker(id=1, audio=np.zeros(32_000, np.float32))
    core, tick = coordinator.driver._core, coordinator.driver._core.tick

    def flood(*times):
        return [*tick(*times), *(Update(time_s=number, talkers=[talker]) for number in islice(numbers, 20))]

    coordinator.driver.record(False)
    monkeypatch.setattr(core, "tick", flood)
    update = until(lambda: (newest := next(client)).time_s > 980 and newest)
    assert update.talkers[0].audio is None
    kept, deadline_s = 0, time.monotonic() + 20
    while deaf.socket.poll(100) and time.monotonic() < deadline_s:
        kept += len(deaf.socket.recv()) > 60_000
    assert 0 < kept < 600
