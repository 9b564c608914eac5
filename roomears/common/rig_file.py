"""Moves a rig's nodes and walls, and saves that in the user's own file with all else left as it is."""

import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Null, Table

from roomears.common.atomic import replace_file
from roomears.common.errors import InputError
from roomears.common.rig import NodeSpec, Number, Point, Rig, Room, load_rig
from roomears.common.rig_tables import Input
from roomears.common.rig_values import as_typed
from roomears.common.tomlfile import did_you_mean, explain, parse_toml, with_paths_escaped
from roomears.common.tomltext import to_toml

_BOM = "\ufeff"


class Pose(BaseModel):
    """Where a node is, and which way it is turned. None is not known."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    position: Point | None = None
    yaw_deg: Number | None = None


def pose_of(node: NodeSpec) -> Pose:
    return Pose(position=node.position, yaw_deg=node.yaw_deg)


def moved(rig: Rig, poses: Mapping[str, Pose], room_size: Point | None = None) -> Rig:
    """The rig with these poses and this room. Nodes that are not named stay, and with no size so does the room."""
    names = [node.name for node in rig.nodes]
    if strangers := [name for name in poses if name not in names]:
        raise InputError(f"The rig has no node named {strangers[0]!r}.{did_you_mean(strangers[0], names)}")
    nodes = [node.model_copy(update=dict(poses[node.name])) if node.name in poses else node for node in rig.nodes]
    layout: dict[str, Any] = {"node": [{"name": node.name, **dict(pose_of(node))} for node in nodes]}
    if size := room_size or (rig.room and rig.room.size):
        layout["room"] = {"size": size}
    layout["node"] = layout["node"] or [{"name": "none yet"}]  # a live rig has no nodes until one joins
    return Rig.model_construct(room=_checked(layout, "The layout").room, nodes=nodes, loudspeakers=rig.loudspeakers)


def save_layout(path: str | os.PathLike[str], rig: Rig, drops_room: bool = False) -> None:
    """Writes the room and the poses into the rig file, whole or not at all. Nodes that it lacks are added."""
    target = Path(os.path.realpath(path))
    try:
        is_new = not target.exists()
        if not is_new:
            _check_same_rig(Path(path), rig)
        old = "" if is_new else with_paths_escaped(target.read_bytes().decode())
        if not rig.nodes and "node" not in tomllib.loads(old.removeprefix(_BOM)):
            raise InputError(f"{path}: a rig needs a node, and none has joined. Start one, then save again.")
        new = _with_layout(old, rig, keeps_room=not drops_room)
        _checked(tomllib.loads(new.removeprefix(_BOM)), f"{path} was not saved")
        if new != old:
            replace_file(target, new.encode())
    except OSError as error:
        raise InputError(f"{path}: cannot be saved: {error.strerror}. Check the file and its folder.") from None
    except (tomllib.TOMLDecodeError, TOMLKitError) as error:
        raise InputError(f"{path}: cannot be changed in place: {error}. Edit it by hand.") from None


def rewritten(source: Path | None, target: Path, rig: Rig, remarks: Mapping[str, str]) -> str:
    """The text of the rig file `source`, for `target`: with this rig's room, poses and channels, and paths that hold.

    `remarks` become comments on the nodes' positions.
    """
    old = load_rig(source) if source else Rig.model_construct(nodes=[])
    typed = {node.name: node for node in old.nodes}
    moves = bool(source and source.absolute().parent.resolve() != target.absolute().parent.resolve())

    def edit(table: Any, node: NodeSpec) -> None:
        if (before := typed.get(node.name, node)).mics != node.mics:
            table.pop("array", None)
            table.update(tomllib.loads(_keys_of(node.model_copy(update={"file": None, "files": None}))))
        elif before.channels != node.channels:
            table.pop("channels", None)
            _add(table, "channels", node.channels)
        if moves:
            _repoint(table, node, target)
        if node.name in remarks and isinstance(table, Table) and not table["position"].trivia.comment:
            table["position"].comment(remarks[node.name])

    text = _with_layout(with_paths_escaped(source.read_bytes().decode()) if source else "", rig)
    text = _with_layout(text, rig, edit, keeps_room=rig.room is not None)
    if moves and old.loudspeakers:
        document = tomlkit.parse(text.removeprefix(_BOM))
        for table, own in zip(document.get("loudspeaker", []), old.loudspeakers, strict=True):
            _repoint(table, own, target)
        text = _BOM * text.startswith(_BOM) + document.as_string()
    _checked(tomllib.loads(text.removeprefix(_BOM)), f"{target} was not written")
    return text


def _repoint(table: Any, spec: Input, target: Path) -> None:
    if paths := [_from(target, path) for path in spec.paths]:
        table["files" if "files" in table else "file"] = paths if spec.files else paths[0]


def _from(rig_file: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, rig_file.absolute().parent.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def _checked(data: dict[str, Any], source: str) -> Rig:
    try:
        return Rig.model_validate(data)
    except ValidationError as error:
        raise InputError(explain(error, Rig, data, source)) from None


def _check_same_rig(path: Path, rig: Rig) -> None:
    if parse_toml(path).keys() <= {"room"}:
        return
    ours = {node.name for node in rig.nodes}
    if strangers := [node.name for node in load_rig(path).nodes if node.name not in ours]:
        raise InputError(
            f"{path}: is not this rig's file, since it has a node {strangers[0]!r}. "
            "Start again with that file, or move it away."
        )


def _with_layout(
    old: str, rig: Rig, edit: Callable[[Any, NodeSpec], None] | None = None, keeps_room: bool = True
) -> str:
    is_crlf = 0 < old.count("\r\n") == old.count("\n")
    text = old.removeprefix(_BOM).replace("\r\n", "\n" if is_crlf else "\r\n")
    document = tomlkit.parse(text)
    tables = {str(table["name"]).strip(): table for table in document.get("node", [])}
    added = []
    if not keeps_room:
        document.pop("room", None)
    if rig.room and "room" in document:
        _set(document["room"], "size", rig.room.size)
    elif rig.room:
        added.append(f"[room]\n{to_toml(Room(size=rig.room.size))}")
    for node in rig.nodes:
        if node.name in tables:
            for key, value in pose_of(node):
                _set(tables[node.name], key, value)
            if edit:
                edit(tables[node.name], node)
        elif isinstance(nodes := document.get("node"), Array):
            nodes.append(table := tomlkit.inline_table())
            table.update(tomllib.loads(_keys_of(node)))
        else:
            added.append(f"[[node]]\n{_keys_of(node)}")
    text = document.as_string()
    for block in added:
        text += ("" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n") + block
    return _BOM * old.startswith(_BOM) + text.replace("\n", "\r\n" if is_crlf else "\n")


def _keys_of(node: NodeSpec) -> str:
    said = {key for key, value in node if value not in (None, [])} & node.model_fields_set
    return to_toml(NodeSpec.model_construct(said, **dict(node)))


def _set(table: Any, key: str, value: Point | float | None) -> None:
    """A number that is right already keeps its spelling, and a list keeps its line breaks and comments."""
    if value is None:
        table.pop(key, None)
    elif key not in table:
        _add(table, key, as_typed(value) if isinstance(value, tuple) else value)
    elif isinstance(value, tuple) and len(table[key]) != len(as_typed(value)):
        table[key] = as_typed(value)
    elif isinstance(value, tuple):
        for axis, number in enumerate(as_typed(value)):
            if table[key][axis] != number:
                table[key][axis] = number
    elif table[key] != value:
        table[key] = value


def _add(table: Any, key: str, value: object) -> None:
    """Comments at the end of a table are about the next one, so the key goes above them."""
    body = table.value.body if isinstance(table, Table) else []
    ending: list[Any] = []
    while body and body[-1][0] is None and not isinstance(body[-1][1], Null):
        ending.insert(0, body.pop())
    table[key] = value
    body.extend(ending)
