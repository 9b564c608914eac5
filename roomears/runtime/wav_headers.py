"""Where the samples of a WAV, RF64 or W64 file lie. A recorder that was killed never wrote their true size."""

import io
import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

_MOST_CHUNKS = 1000
_UNKNOWN_SIZE = 0xFFFFFFFF
_LONGEST_JUNK = 512  # bytes after the samples, such as padding or an ID3v1 tag


class _Chunks(NamedTuple):
    """How one family of files lays out its chunks."""

    first: int
    head: struct.Struct  # a name and a size
    alignment: int
    counts_head: bool

    def read_head(self, file: BinaryIO, at: int) -> tuple[bytes, int]:
        """The name and the body's size of the chunk at this byte."""
        file.seek(at)
        name, size = self.head.unpack(file.read(self.head.size).ljust(self.head.size, b"\0"))
        return name, max(size - self.counts_head * self.head.size, 0)

    def after(self, start: int, size: int) -> int:
        return start + size + -size % self.alignment


_RIFF = _Chunks(12, struct.Struct("<4sI"), 2, counts_head=False)
_FAMILIES = {b"RIFF": _RIFF, b"RF64": _RIFF, b"riff": _Chunks(40, struct.Struct("<4s12xQ"), 8, counts_head=True)}


@dataclass(frozen=True)
class Payload:
    """The samples begin at byte `start`. The header says that they take `claimed` bytes, and they take `size`."""

    start: int
    claimed: int
    size: int


def find_payload(path: Path) -> Payload | None:
    """None for a file of another format."""
    with path.open("rb") as file:
        if (chunks := _FAMILIES.get(file.read(4))) is None:
            return None
        at, end, long_size = chunks.first, path.stat().st_size, _UNKNOWN_SIZE
        for _ in range(_MOST_CHUNKS):
            if (start := at + chunks.head.size) > end:
                break
            name, size = chunks.read_head(file, at)
            if name == b"ds64":
                long_size = int.from_bytes(file.read(16)[8:], "little")
            if name == b"data":
                size = long_size if size == _UNKNOWN_SIZE else size
                return Payload(start, size, size if _ends_there(file, chunks, start, size, end) else end - start)
            at = chunks.after(start, size)
    return None


def _ends_there(file: BinaryIO, chunks: _Chunks, start: int, size: int, end: int) -> bool:
    """Whether the file holds that many bytes, and what follows them is not more samples."""
    if end - start - size <= _LONGEST_JUNK:
        return start + size <= end
    for at in (chunks.after(start, size), start + size):  # some writers leave out the padding
        name, body = chunks.read_head(file, at)
        is_text = all(32 <= byte < 127 for byte in name)
        if name.startswith(b"ID3") or (is_text and at + chunks.head.size + body <= end):
            return True
    return False


class Headless(io.FileIO):
    """A file as if it began at byte `start`."""

    def __init__(self, path: Path, start: int) -> None:
        super().__init__(path)
        self._start = start
        self.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return super().seek(offset + self._start * (whence == os.SEEK_SET), whence) - self._start

    def tell(self) -> int:
        return super().tell() - self._start
