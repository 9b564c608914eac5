"""What the commands that serve the web console have in common."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from roomears.cli.service import stop_on_signals
from roomears.cli.text import say

if TYPE_CHECKING:
    from roomears.console.access import Access
    from roomears.console.library import Library
    from roomears.console.live import Live

HIDING_SWITCH = "ROOMEARS_CONSOLE_HIDE_TOKEN"
COMPILING = "Loading the kernels. This is slow only the first time after an install."

Say = Callable[[str], None]


@contextmanager
def listening(
    host: str, port: int | None, cert: Path | None, key: Path | None, is_off: bool
) -> Iterator["Access | None"]:
    """Enter it before any work, so that a bad choice is refused while nothing is lost."""
    if is_off:
        yield None
        return
    from roomears.console.access import Access, Listening

    access = Access(Listening(host, port, cert, key))
    with access.socket:
        yield access


@contextmanager
def serving(library: "Library", access: "Access", user: Say, log: Say) -> Iterator[None]:
    from roomears.console.access import TOKEN_VARIABLE
    from roomears.console.server import Console

    with closing(Console(library, access, log)):
        is_hidden = os.environ.get(HIDING_SWITCH) and os.environ.get(TOKEN_VARIABLE)
        user(f"The console is at {access.url(f'${TOKEN_VARIABLE}' if is_hidden else None)}")
        yield


@contextmanager
def serving_live(access: "Access | None", out: Path, user: Say, log: Say) -> Iterator["Live | None"]:
    """The network's driver is attached later. On leaving, the page is told that the run has ended."""
    if access is None:
        yield None
        return
    from roomears.console.library import Library
    from roomears.console.live import Live

    live = Live(out)
    with serving(Library(out, live=live), access, user, log):
        try:
            yield live
        finally:
            live.end()


def own_rig(folder: Path) -> Path | None:
    """Where the rig is saved when the user has named none. Nowhere, if that is a link out of the folder."""
    from roomears.console.folder import Folder

    return folder / "rig.toml" if Folder(folder).holds("rig.toml") else None


def serve_result(folder: Path, rig_path: Path | None, access: "Access") -> None:
    """Until Ctrl-C."""
    from roomears.console.library import Library

    library, stop = Library(folder, rig_path or own_rig(folder)), stop_on_signals()
    with serving(library, access, say, lambda text: say(text, to_stderr=True)):
        say("Ctrl-C stops it.")
        library.home.atlas.warm_up()
        while not stop.wait(0.5):  # Windows wakes no endless wait for a signal
            pass
