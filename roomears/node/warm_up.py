"""Compiles or loads a node's kernels, so that none of that happens while the ring waits."""

from typing import get_args

import numpy as np

from roomears.bss.echo import EchoCanceller
from roomears.common.aligning import aligned
from roomears.common.messages import Method, RoundOrder, Token
from roomears.common.timeline import ClockMap
from roomears.node.ring import Member


def warm_up() -> None:
    """Takes a ring of one through a short round of each method, on a burst of noise and with a microphone to spare."""
    noise = np.random.default_rng(0).standard_normal((3, 9000), np.float32)
    noise[:, :4000] /= 100
    EchoCanceller(len(noise), 1).process(noise, noise[:1])
    member, mics = Member("node"), np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]], np.float32)
    member.load(0, aligned(noise, 0, ClockMap.steady(0.0, 1.0), 0, 8192))
    for epoch, method in enumerate(get_args(Method)):
        order = RoundOrder(
            block=0, epoch=epoch, ring=["node"], method=method, classes=2, laps=2, labels=[1, 0], mics=mics
        )
        letters = member.begin(order)
        while isinstance(token := letters[0].message, Token):
            letters = member.take(token)
