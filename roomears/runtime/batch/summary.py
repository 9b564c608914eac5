"""The table of a batch: one row for each rig."""

import csv
import io
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Literal, Self

from roomears.common.atomic import replace_file
from roomears.common.edits import is_text
from roomears.common.manifest import read_manifest

SUMMARY = "summary.csv"
_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_REWRITE_S = 5.0


@dataclass(frozen=True)
class Row:
    """What became of one rig. The figures are its result's, and None unless it is "done" or "skipped"."""

    rig: Path
    result: Path
    status: Literal["done", "skipped", "failed", "pending"]
    duration_s: float | None = None
    talkers: int | None = None
    placed: int | None = None
    speech_s: float | None = None
    nodes: int | None = None
    nodes_used: int | None = None
    method: str = ""
    output: str = ""
    took_s: float | None = None
    warnings: tuple[str, ...] = ()
    message: str = ""

    def with_figures(self) -> Self:
        manifest = read_manifest(self.result)
        return replace(
            self,
            duration_s=manifest.duration_s,
            talkers=len(manifest.talkers),
            placed=sum(talker.position is not None for talker in manifest.talkers),
            speech_s=sum(end - start for talker in manifest.talkers for start, end in talker.segments),
            nodes=len(manifest.nodes),
            nodes_used=sum(node.offset_s is not None for node in manifest.nodes),
            method=manifest.method,
            output=manifest.output,
            warnings=tuple(manifest.warnings),
        )


class Summary:
    """Keeps the table in `folder`. `seal` remembers the last one written, so that one with edits is moved aside."""

    def __init__(self, folder: Path, seal: Path) -> None:
        self._path, self._seal = folder / SUMMARY, seal
        self._written_s = time.monotonic()

    def refresh(self, rows: Iterable[Row]) -> None:
        """Now and then, so that time grows no faster than the rows."""
        if time.monotonic() - self._written_s > _REWRITE_S:
            with suppress(OSError):  # a spreadsheet may hold it open, and the last write will tell
                self.write(rows)

    def write(self, rows: Iterable[Row]) -> None:
        table = as_csv(rows)
        if self._path.exists() and not self._is_ours():
            names = (self._path.with_stem(f"{self._path.stem}-edited-{number}") for number in count(1))
            self._path.rename(next(path for path in names if not path.exists()))
        replace_file(self._path, table)
        replace_file(self._seal, sha256(table).digest())
        self._written_s = time.monotonic()

    def _is_ours(self) -> bool:
        return self._seal.exists() and self._seal.read_bytes() == sha256(self._path.read_bytes()).digest()


def as_csv(rows: Iterable[Row]) -> bytes:
    """With a byte order mark, without which Excel misreads all but ASCII."""
    text = io.StringIO()
    writer = csv.DictWriter(text, [own.name for own in fields(Row)], quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for row in rows:
        # As paths, names such as =A1, 007 and 2024-05-01 stay text, and programs can still open them.
        paths = {"rig": str(row.rig), "result": f"./{row.result.name}"}
        writer.writerow({key: _cell(value) for key, value in asdict(row).items()} | paths)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        value = " | ".join(value)
    if not isinstance(value, str):
        return round(value, 3) if isinstance(value, float) else value
    line = " ".join("".join(letter if is_text(letter) else " " for letter in value).split())
    return f"'{line}" if line.startswith(_FORMULA_MARKS) else line
