"""`roomears listen`."""

import math
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from roomears.cli.options import CoordinatorAt, JsonLines, KeyFile
from roomears.cli.service import json_line, service, words_line
from roomears.cli.text import say


def listen(
    talker: Annotated[
        int | None, typer.Option(metavar="ID", min=1, help="Whom to follow, by `roomears status`. By default, all.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="The output to play on. By default, the system's.")
    ] = None,
    json: JsonLines = False,
    words: Annotated[
        bool, typer.Option("--words", help="Print what they say, if the coordinator transcribes.")
    ] = False,
    key: KeyFile = None,
    coordinator: CoordinatorAt = None,
) -> None:
    """Play or print a running network's talkers.

    It runs until Ctrl-C. With --json or --words it plays only if there is a --device too.
    """
    with service() as log, ExitStack() as stack:
        from roomears.runtime.capture.speaker import Speaker
        from roomears.runtime.network.client import Client
        from roomears.runtime.network.connection import Connection
        from roomears.runtime.network.playback import Playback

        client, playback = Client(coordinator, key), None
        if device is not None or not (json or words):
            playback = Playback(stack.enter_context(closing(Speaker(device))), log.say)
        updates = stack.enter_context(Connection(client, playback is not None, math.inf, log.say, words))
        if talker and updates.status and talker not in [known.id for known in updates.status.talkers]:
            log.say(f"There is no talker {talker} yet. `roomears status` lists those so far.")
        if words and updates.status and not updates.status.transcribes:
            log.say("The coordinator does not transcribe, so there will be no words. Start it with --transcribe.")
        for update in updates:
            talkers = [own for own in update.talkers if talker in (None, own.id)]
            said = [own for own in update.words if talker in (None, own.talker)]
            update = update.model_copy(update={"talkers": talkers, "words": said})
            if playback:
                playback.play(update)
            if json:
                say(json_line(update))
            elif said:
                say("\n".join(map(words_line, said)))
