"""Turns whatever the user gave (a rig, audio files or arrays) into a rig and one recording for each node."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roomears.common.errors import InputError
from roomears.common.rig import MAX_NAME_LENGTH, MAX_NODES, LoudspeakerSpec, NodeSpec, Rig, load_rig
from roomears.common.tomlfile import did_you_mean
from roomears.runtime.audio_sources import ArraySource, AudioSource, Block, FileSource, StackedSource

Input = str | os.PathLike[str] | NDArray[Any]
Source = Rig | Input | Sequence[Input]


class Recording:
    """A node's microphones in the rig's order, or a loudspeaker's channels, at their own rate."""

    def __init__(self, source: AudioSource, spec: NodeSpec | LoudspeakerSpec) -> None:
        if source.length == 0 or source.channels == 0:
            raise InputError(f"{source.label}: holds no samples. Record it again, or leave the {_role(spec)} out.")
        self._source = source
        try:
            chosen = spec.microphone_channels if isinstance(spec, NodeSpec) else spec.played_channels
            self.channel_map = chosen(source.channels)
        except ValueError as error:
            raise InputError(f"{source.label}: {error}") from None
        self.is_reference = not isinstance(spec, NodeSpec)
        self.reference_map = spec.reference_channels if isinstance(spec, NodeSpec) else []
        self.rate = source.rate
        self.channels = len(self.channel_map)
        self.length = source.length
        self.faults = source.faults

    def blocks(self, size: int, with_reference: bool = False) -> Iterator[Block]:
        """The whole recording as (channel, sample) blocks, of which only the last is short. Each call starts anew."""
        return self._source.blocks(size, self.channel_map + self.reference_map * with_reference)

    def reference(self) -> "Recording":
        """A node's reference channels alone."""
        return Recording(self._source, LoudspeakerSpec.model_construct(channels=self.reference_map))


def open_inputs(
    source: Source, rate: float | None = None, audio: Mapping[str, NDArray[Any]] | None = None
) -> tuple[Rig, list[Recording]]:
    """The rig and its nodes' recordings, in the same order.

    `source` is a rig, a rig's path, or a path or a (channel, sample) array for each node.
    `audio` holds arrays, by node name, that replace a rig's files. `rate` is the rate of all arrays.
    """
    rig, arrays = _rig_and_arrays(source, audio)
    if rate is not None and not arrays:
        raise InputError("`rate` is for arrays only: a file says its own rate. Leave it out.")
    recordings = [Recording(_open(node, arrays, rate), node) for node in rig.nodes]
    _refuse_shared_channels([pair for pair in zip(rig.nodes, recordings, strict=True) if pair[0].name not in arrays])
    return rig, recordings


def open_loudspeakers(
    rig: Rig, rate: float | None = None, audio: Mapping[str, NDArray[Any]] | None = None
) -> dict[str, Recording]:
    """The references that are no node's, by name."""
    return {own.name: Recording(_open(own, audio or {}, rate), own) for own in rig.loudspeakers}


def _rig_and_arrays(source: Source, audio: Mapping[str, object] | None) -> tuple[Rig, Mapping[str, object]]:
    inputs = _as_list(source)
    if not any(isinstance(item, Rig) or is_rig_path(item) for item in inputs):
        if audio is not None:
            raise InputError("`audio` replaces a rig's files, but there is no rig. Pass the arrays as the source.")
        return _rig_without_geometry(inputs)
    if len(inputs) > 1:
        raise InputError("Give either one rig, which names its own audio files, or audio files alone.")
    rig = inputs[0] if isinstance(inputs[0], Rig) else load_rig(inputs[0])
    return rig, {} if audio is None else _checked_audio(audio, rig)


def _as_list(source: object) -> list[Any]:
    several = isinstance(source, list | tuple) or (isinstance(source, np.ndarray) and source.ndim == 3)
    inputs = list(source) if several else [source]  # type: ignore[call-overload]
    for item in inputs:
        if not isinstance(item, Rig | str | os.PathLike | np.ndarray):
            raise InputError(f"Cannot read a {type(item).__name__}. Give a rig, audio paths or numpy arrays.")
    if not 0 < len(inputs) <= MAX_NODES:
        raise InputError(f"Give 1 to {MAX_NODES} recordings, one for each node (found {len(inputs)}).")
    return inputs


def is_rig_path(item: object) -> bool:
    # Notepad saves rig.toml as rig.toml.txt.
    return isinstance(item, str | os.PathLike) and Path(item).name.lower().endswith((".toml", ".toml.txt"))


def _checked_audio(audio: object, rig: Rig) -> Mapping[str, object]:
    if not isinstance(audio, Mapping):
        raise InputError("`audio` should be a dict from node names to (channel, sample) arrays.")
    names = [own.name for own in (*rig.nodes, *rig.loudspeakers)]
    for name in audio:
        if name not in names:
            advice = did_you_mean(str(name), names) or f" Its nodes are: {', '.join(names)}."
            raise InputError(f"`audio` names the node {name!r}, which the rig does not have.{advice}")
    return audio


def _rig_without_geometry(inputs: list[Input]) -> tuple[Rig, dict[str, object]]:
    nodes: list[NodeSpec] = []
    arrays: dict[str, object] = {}
    for number, item in enumerate(inputs, 1):
        taken = {node.name for node in nodes}
        if isinstance(item, np.ndarray):
            nodes.append(NodeSpec(name=unique_name(f"n{number}", taken)))
            arrays[nodes[-1].name] = item
        else:
            nodes.append(NodeSpec(name=unique_name(Path(item).stem, taken), file=Path(item).absolute()))
    return Rig(nodes=nodes), arrays


def unique_name(stem: str, taken: set[str]) -> str:
    printable = "".join(character if character.isprintable() else "_" for character in stem)
    name = printable[: MAX_NAME_LENGTH - len(f"-{MAX_NODES}")].strip() or "node"
    candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)


def _role(spec: NodeSpec | LoudspeakerSpec) -> str:
    return "node" if isinstance(spec, NodeSpec) else "loudspeaker"


def _open(spec: NodeSpec | LoudspeakerSpec, arrays: Mapping[str, object], rate: float | None) -> AudioSource:
    name, role = spec.name, _role(spec)
    if name in arrays:
        return ArraySource(arrays[name], rate, name, role)
    if not spec.paths:
        raise InputError(f'The rig\'s {role} {name!r} has no recording. Add to it: file = "{name}.wav"')
    if len(spec.paths) > 1:
        return StackedSource(spec.paths, name, role)
    return FileSource(spec.paths[0], name, spec.least_channels or 1, role)


def _refuse_shared_channels(from_files: list[tuple[NodeSpec, Recording]]) -> None:
    for (first, first_recording), (second, second_recording) in combinations(from_files, 2):
        shared = set(first_recording.channel_map) & set(second_recording.channel_map)
        if shared and len(first.paths) == len(second.paths) and all(map(Path.samefile, first.paths, second.paths)):
            raise InputError(
                f"{second.paths[0]}: nodes {first.name!r} and {second.name!r} both use its channel {min(shared)}. "
                "Give each node its own file, or its own 'channels' in a rig."
            )
