"""Models as TOML that a person can edit. The standard library only reads TOML."""

import json
from typing import Any

from pydantic import BaseModel

AS_TYPED = "as typed"  # the serialization context in which a model gives what only its own file may hold


def to_toml(model: BaseModel) -> str:
    """The keys that were set. Models at the top level become [tables] and [[lists of tables]]."""
    data = model.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True, context=AS_TYPED)
    plain, tables = {}, []
    for key, value in data.items():
        if isinstance(value, dict):
            tables.append(f"[{key}]\n{_lines(value)}")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            tables += [f"[[{key}]]\n{_lines(item)}" for item in value]
        else:
            plain[key] = value
    return "\n".join([_lines(plain), *tables]).lstrip()


def _lines(table: dict[str, Any]) -> str:
    return "".join(f"{key} = {inline(value)}\n" for key, value in table.items())


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and numbers are TOML's too
