"""Plain lines for the terminal."""

import os
import shlex
import sys
import unicodedata


def say(message: str = "", to_stderr: bool = False) -> None:
    """Prints unwrapped, so that paths can be copied. Names cannot steer the terminal, or fail to encode."""
    stream = sys.stderr if to_stderr else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(message).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def printable(message: str) -> str:
    return "".join(ascii(letter)[1:-1] if _is_control(letter) else letter for letter in message)


def quoted(path: os.PathLike[str]) -> str:
    """For a command that the user may paste."""
    text = os.fspath(path)
    if os.name == "nt":
        return f'"{text}"' if " " in text else text
    return shlex.quote(text)


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _is_control(letter: str) -> bool:
    return letter != "\n" and unicodedata.category(letter) == "Cc"
