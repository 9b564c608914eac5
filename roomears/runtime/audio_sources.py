"""Audio in files or in an array, behind one interface that reads it in blocks."""

import shlex
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import soundfile
from numpy.typing import NDArray

from roomears.common.errors import InputError
from roomears.common.faults import Fault
from roomears.common.rig import MAX_MICS
from roomears.common.wavfile import native_path
from roomears.runtime.wav_headers import Headless, find_payload

Block = NDArray[np.float32]

MIN_RATE = 8_000
MAX_RATE = 384_000
FORMATS_THAT_GUESS_LENGTH = ("MP3", "OGG")
UNKNOWN_LENGTH = 2**62  # libsndfile reports the largest count that it can
COUNTING_BLOCK = 4096  # the block in which a file breaks off is lost
HEADERLESS_SUFFIXES = (".raw", ".pcm", ".s16", ".sw", ".bin", ".dat")
CONTAINER_SUFFIXES = (".m4a", ".mp4", ".aac", ".mov", ".webm", ".mkv", ".3gp", ".amr", ".wma")
UNNOTICED_S = 0.1  # by which a node's files may differ in length


class AudioSource(Protocol):
    """Every channel of one recording. `label` starts each message about it."""

    label: str
    rate: int
    channels: int
    length: int
    faults: list[Fault]

    def blocks(self, size: int, channels: list[int]) -> Iterator[Block]:
        """These channels from the start, as fresh (channel, sample) blocks; only the last may be short."""


class _ForwardOnlyFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read if it can, and each seek garbles the next frames of an MP3."""

    def seekable(self) -> bool:
        return False


class FileSource:
    """Any file that libsndfile reads. It is open only while it is being read.

    `likely_channels` goes into the advice for a file that does not say how many it has.
    """

    def __init__(self, path: Path, node: str, likely_channels: int = 1, role: str = "node") -> None:
        self.label = f"{path} ({role} {node!r})"
        self._path, self._likely_channels = path, likely_channels
        self._bare: tuple[int, str] | None = None  # the samples' first byte and their type, if the header hides some
        self._check_readable()
        with self._open() as file:
            self.rate: int = _checked_rate(file.samplerate, self.label)
            self.channels: int = file.channels
            self.subtype: str = file.subtype
            promised, form, subtype = file.frames, file.format, file.subtype
        if form == "MP3" and path.suffix.lower() in HEADERLESS_SUFFIXES:  # a first sample of -1 looks like MP3
            raise self._unreadable("raw audio does not say its rate or channels")
        payload = find_payload(path)
        if payload and payload.size > payload.claimed and soundfile.check_format("RAW", subtype):
            self._bare = payload.start, subtype
        self.length: int = self._true_length()
        is_whole = payload.size == payload.claimed if payload else form != "FLAC" or self.length == promised
        self.faults = [] if is_whole else [self._unfinished(node)]

    def blocks(self, size: int, channels: list[int]) -> Iterator[Block]:
        with self._open() as file:
            for start in range(0, self.length, size):
                wanted = min(size, self.length - start)
                block = file.read(wanted, dtype="float32", always_2d=True)
                if block.shape != (wanted, self.channels):
                    raise InputError(f"{self.label}: damaged, or changed while in use. Copy or export it again.")
                yield np.ascontiguousarray(block.T[channels])

    def _check_readable(self) -> None:
        try:
            is_file = stat.S_ISREG(self._path.stat().st_mode)
            if is_file:  # opening a pipe would wait for its writer
                self._path.open("rb").close()
        except FileNotFoundError:
            raise InputError(f"{self.label}: no such file.{_advice_for_missing(self._path)}") from None
        except OSError as error:
            raise InputError(f"{self.label}: cannot be read: {error.strerror}. Check the path.") from None
        except ValueError:
            raise InputError(f"{self.label}: this system cannot spell the name. Use a UTF-8 locale.") from None
        if not is_file:
            raise InputError(f"{self.label}: a folder or a stream, not a file. Name an audio file.")
        if self._path.stat().st_size == 0:
            raise InputError(f"{self.label}: the file is empty. Record it again, or leave the node out.")
        if self._path.suffix.lower() == ".raw":
            raise self._unreadable("raw audio does not say its rate or channels")

    def _true_length(self) -> int:
        with self._open() as file, suppress(soundfile.LibsndfileError):
            if file.format not in FORMATS_THAT_GUESS_LENGTH and file.frames < UNKNOWN_LENGTH:
                if file.format == "FLAC":  # its header is believed if its last sample is there
                    file.seek(file.frames - 1)
                return int(file.frames)
        length = 0
        with self._open() as file, suppress(soundfile.LibsndfileError):
            while count := len(file.read(COUNTING_BLOCK, dtype="float32")):
                length += count
        return length

    def _unfinished(self, node: str) -> Fault:
        return Fault(
            kind="damaged file",
            node=node,
            what=f"{self._path.name} was never finished or was cut short",
            done=f"the {self.length / self.rate:.1f} s that it holds were used",
            fix="If it should be longer, copy it again. Let a recorder end by itself, or stop it with Ctrl-C.",
        )

    def _unreadable(self, why: str) -> InputError:
        suffix, path = self._path.suffix.lower(), self._path.absolute()
        files = shlex.join(["-i", str(path), str(path.with_name(f"{path.stem}-converted.wav"))])
        plain = f"Convert it to WAV with: ffmpeg {files}"
        raw = f"with your own sample format, rate and channels: ffmpeg -f s16le -ar 16000 -ac {self._likely_channels}"
        if suffix in HEADERLESS_SUFFIXES:
            return InputError(f"{self.label}: {why}. Convert it to WAV, {raw} {files}")
        otherwise = "" if suffix in CONTAINER_SUFFIXES else f"\nIf it is PCM with no header, then {raw} {files}"
        return InputError(f"{self.label}: {why}. {plain}{otherwise}")

    @contextmanager
    def _open(self) -> Iterator[soundfile.SoundFile]:
        try:
            with ExitStack() as stack:
                if self._bare is None:
                    yield stack.enter_context(_ForwardOnlyFile(native_path(self._path)))
                else:
                    start, subtype = self._bare
                    samples = stack.enter_context(Headless(self._path, start))
                    form = self.rate, self.channels, subtype, "LITTLE", "RAW"
                    yield stack.enter_context(_ForwardOnlyFile(samples, "r", *form))
        except soundfile.LibsndfileError as error:
            raise self._unreadable(f"cannot be read as audio ({error.error_string.strip().rstrip('.')})") from None


class StackedSource:
    """Files that one sound card began at one moment, such as one for each microphone. Their channels are joined."""

    def __init__(self, paths: list[Path], node: str, role: str = "node") -> None:
        self.label = f"{paths[0]} and the other files of {role} {node!r}"
        self._files = files = [FileSource(path, node, role=role) for path in paths]
        if odd := next((file for file in files if file.rate != files[0].rate), None):
            raise InputError(
                f"{odd.label}: is at {odd.rate} Hz, but {paths[0].name} is at {files[0].rate} Hz. A node's microphones "
                "share one sound card. Export the files at one rate, or make each recorder a node of its own."
            )
        self.rate, self.channels = files[0].rate, sum(file.channels for file in files)
        self.faults = [fault for file in files for fault in file.faults]
        lengths = [file.length for file in files]
        self.length, shortest = min(lengths), lengths.index(min(lengths))
        short_s, long_s = self.length / self.rate, max(lengths) / self.rate
        uneven = f"lasts {short_s:.1f} s, but {paths[lengths.index(max(lengths))].name} lasts {long_s:.1f} s"
        fix = "Export the files from one start to one end, or leave that microphone out of 'files' and 'mics'."
        if short_s < long_s / 2:
            raise InputError(f"{files[shortest].label}: {uneven}. {fix}")
        if long_s - short_s > UNNOTICED_S:
            what, done = f"{paths[shortest].name} {uneven}", f"only the first {short_s:.1f} s of each were used"
            self.faults.append(Fault(kind="damaged file", node=node, what=what, done=done, fix=fix))

    def blocks(self, size: int, channels: list[int]) -> Iterator[Block]:
        readers = [file.blocks(size, list(range(file.channels))) for file in self._files]
        for start, *blocks in zip(range(0, self.length, size), *readers, strict=False):
            yield np.concatenate([block[:, : self.length - start] for block in blocks])[channels]


class ArraySource:
    """A (channel, sample) array, or a flat one for mono. Integers are taken as PCM and scaled to full scale 1."""

    def __init__(self, samples: object, rate: float | None, node: str, role: str = "node") -> None:
        self.label = f"the array for {role} {node!r}"
        if rate is None:
            raise InputError(f"{self.label}: its sample rate is missing. Pass it in Hz, such as rate=16000.")
        self.rate = _checked_rate(rate, self.label)
        self._samples = _checked_array(samples, self.label)
        self.channels: int = self._samples.shape[0]
        self.length: int = self._samples.shape[1]
        self.faults: list[Fault] = []

    def blocks(self, size: int, channels: list[int]) -> Iterator[Block]:
        for start in range(0, self.length, size):
            yield _to_float(self._samples[channels, start : start + size])


def _advice_for_missing(path: Path) -> str:
    if "\\" in path.name:
        return " Write paths with /, not \\."
    try:
        neighbours = [neighbour.name for neighbour in path.parent.iterdir()]
    except OSError:
        neighbours = []
    # A near miss such as n2.wav for n1.wav is another node's file, so only the same stem is offered.
    same_stem = [name for name in neighbours if Path(name).stem.lower() == path.stem.lower().strip()]
    if same_stem and path.name not in same_stem:
        return f" Did you mean {min(same_stem)!r}?"
    return " Check the path; in a rig, it is relative to the rig's own folder."


def _checked_rate(rate: object, label: str) -> int:
    if not isinstance(rate, int | float | np.integer | np.floating) or not MIN_RATE <= rate <= MAX_RATE or rate % 1:
        raise InputError(
            f"{label}: the sample rate is {rate!r}. It should be a whole number of Hz from {MIN_RATE} to {MAX_RATE}."
        )
    return int(rate)


def _checked_array(samples: object, label: str) -> NDArray[Any]:
    if not isinstance(samples, np.ndarray):
        raise InputError(f"{label}: is a {type(samples).__name__}. Pass a numpy array of shape (channel, sample).")
    if samples.dtype.kind != "f" and samples.dtype.name not in ("uint8", "int8", "int16", "int32"):
        raise InputError(f"{label}: {samples.dtype} has no full scale as audio. Pass floats from -1 to 1, or int16.")
    if samples.ndim not in (1, 2):
        raise InputError(f"{label}: has shape {samples.shape}. It should be (channel, sample).")
    samples = np.atleast_2d(samples)
    if samples.shape[0] > max(samples.shape[1], MAX_MICS):
        raise InputError(f"{label}: has shape {samples.shape}, but should be (channel, sample). Transpose it with .T")
    return np.asarray(samples)


def _to_float(samples: NDArray[Any]) -> Block:
    with np.errstate(over="ignore"):  # what overflows becomes infinite, and the node drops such samples
        block = np.ascontiguousarray(samples, np.float32)
    if samples.dtype.kind in "iu":
        block *= 2.0 ** (1 - 8 * samples.dtype.itemsize)
    if samples.dtype.kind == "u":  # 8-bit PCM is centred on 128
        block -= 1
    return block
