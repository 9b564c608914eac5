"""Drafts a rig from a folder of recordings or from a running network, and writes it without replacing anything."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from roomears.common.errors import InputError
from roomears.common.presets import Preset, preset_named
from roomears.common.rig import Rig
from roomears.common.rig_draft import SCHEMA_NAME, NodeDraft
from roomears.common.schema import SHIPPED
from roomears.common.tomlfile import did_you_mean, validated
from roomears.runtime.folder_survey import Found
from roomears.runtime.recordings import unique_name


def from_recordings(recordings: list[Found], rig_folder: Path) -> list[NodeDraft]:
    """A recording that is alone in its subfolder is named after that, since recorders all number their files alike."""
    in_folder = Counter(own.paths[0].parent for own in recordings)
    nodes: list[NodeDraft] = []
    for own in recordings:
        folder = own.paths[0].parent
        stem = folder.name if len(in_folder) > 1 and in_folder[folder] == 1 else own.name
        remark = f"{own.channels} channel{'s' * (own.channels != 1)}, {own.rate} Hz, {own.length / own.rate:.1f} s"
        files = [_relative(path, rig_folder) for path in own.paths]
        nodes.append(NodeDraft(unique_name(stem, {node.name for node in nodes}), remark, files, own.channels))
    return nodes


def from_network(coordinator: str | None, key: Path | None) -> list[NodeDraft]:
    from roomears.common.updates import Status, Subscribe
    from roomears.runtime.network.client import Client

    with closing(Client(coordinator, key).ask([Subscribe()])) as answers:
        status = next(news for news in answers if isinstance(news, Status))
    if not status.nodes:
        raise InputError("No node has joined the coordinator. Start `roomears node` on each machine, then try again.")
    return [NodeDraft(node.name, _remark(node.state, node.host)) for node in status.nodes]


def mark_loudspeakers(nodes: list[NodeDraft], names: Sequence[str]) -> None:
    """Each is a recording's or a node's name, with or without a file's suffix."""
    by_name = {node.name: node for node in nodes}
    for name in names:
        if not (node := by_name.get(name) or by_name.get(Path(name).stem)):
            raise InputError(f"--loudspeaker names {name!r}, which was not found.{_advice(name, list(by_name))}")
        node.is_loudspeaker = True
    if all(node.is_loudspeaker for node in nodes):
        raise InputError("--loudspeaker leaves no recording of microphones. Name only what was played.")


def assign_arrays(nodes: list[NodeDraft], choices: Sequence[str]) -> None:
    """Each choice is NODE=ARRAY, or an ARRAY for all the remaining nodes that it fits."""
    by_name = {node.name: node for node in nodes}
    for name, _, array in sorted((choice.rpartition("=") for choice in choices), key=lambda parts: not parts[0]):
        preset = _preset(array)
        if name and name not in by_name:
            raise InputError(f"--array names the node {name!r}, which was not found.{_advice(name, list(by_name))}")
        open_nodes = [by_name[name]] if name else [node for node in nodes if node.preset is None]
        fitting = [node for node in open_nodes if node.takes(preset)]
        if not fitting:
            raise InputError(_why_not(preset, open_nodes))
        for node in fitting:
            node.preset = preset


def check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path}: exists already, and is left as it is. Name another file with --out.")
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: a rig's name ends in .toml. Name such a file with --out.")


def write_rig(path: Path, text: str) -> None:
    """The schema goes beside it, unless a file of that name is there."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _create(path, text.encode())
        with suppress(FileExistsError):
            _create(path.with_name(SCHEMA_NAME), SHIPPED.read_bytes())
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be written: {error.strerror}. Use --out.") from None


def check_drafts(nodes: list[NodeDraft]) -> None:
    """Refuses what would not load, such as a shape of an impossible size."""
    arrays = [{"name": own.name, "array": own.preset and own.preset.name} for own in nodes if not own.is_loudspeaker]
    validated({"node": arrays}, Rig, "--array")
    validated(
        {"node": arrays, "loudspeaker": [{"name": own.name} for own in nodes if own.is_loudspeaker]},
        Rig,
        "--loudspeaker",
    )


def _advice(name: str, names: list[str]) -> str:
    return did_you_mean(name, names) or f" The nodes are: {', '.join(names)}."


def _create(path: Path, data: bytes) -> None:
    file = path.open("xb")
    try:
        with file:
            file.write(data)
    except BaseException:
        path.unlink()
        raise


def _relative(path: Path, folder: Path) -> str:
    """From where the folder really is, since .. does not go back through a link."""
    real = path.parent.resolve() / path.name
    with suppress(ValueError):  # on another Windows drive
        real = Path(os.path.relpath(real, folder.resolve()))
    return real.as_posix()


def _remark(state: str, host: str | None) -> str:
    return f"{state}, at {host}" if host and host.isprintable() else state


def _preset(array: str) -> Preset:
    try:
        return preset_named(array)
    except ValueError as error:
        raise InputError(f"--array: {error}") from None


def _why_not(preset: Preset, nodes: list[NodeDraft]) -> str:
    if not nodes:
        return f"--array {preset.name}: every node has an array already. Say whose it is: --array NODE={preset.name}"
    count = nodes[0].channels or 0
    others = " No other node fits it either." * (len(nodes) > 1)
    return f"Node {nodes[0].name!r} has {count} channel{'s' * (count != 1)}, {preset.misfit(count)}{others}"
