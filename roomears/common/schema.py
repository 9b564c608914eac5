"""The rig's JSON Schema, for editors. `python -m roomears.common.schema` writes the shipped copy from the models."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from roomears.common import limits
from roomears.common.presets import BOARDS, CIRCLE, LINE
from roomears.common.rig import Rig

SHIPPED = Path(__file__).with_name("rig.schema.json")


class _ForToml(GenerateJsonSchema):
    """TOML has no null. Taplo knows only the older drafts."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_text() -> str:
    schema = Rig.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_ForToml)
    tables = schema.pop("$defs")
    schema["properties"]["node"] |= {"minItems": 1, "maxItems": limits.MAX_NODES}
    tables["Room"]["properties"]["size"]["items"] = _between(limits.MIN_ROOM_M, limits.MAX_ROOM_M)
    _add_what_validators_check(tables["NodeSpec"])
    _add_what_inputs_share(tables["LoudspeakerSpec"], limits.MAX_REFERENCES)
    head = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return json.dumps(head | schema | {"title": "roomears rig", "definitions": tables}, indent=2) + "\n"


def _add_what_validators_check(node: dict[str, Any]) -> None:
    keys = node["properties"]
    _add_what_inputs_share(node, limits.MAX_MICS)
    keys["mics"] |= _distinct(limits.MAX_MICS)
    keys["mics"]["items"] = keys["mics"]["items"] | {"items": _between(-limits.MAX_MIC_REACH_M, limits.MAX_MIC_REACH_M)}
    keys["array"]["anyOf"] = [{"enum": list(BOARDS)}, {"pattern": CIRCLE}, {"pattern": LINE}]
    node["not"]["anyOf"].insert(0, {"required": ["array", "mics"]})


def _add_what_inputs_share(table: dict[str, Any], most_channels: int) -> None:
    keys = table["properties"]
    keys["name"] |= {"minLength": 1, "maxLength": limits.MAX_NAME_LENGTH}
    keys["files"] |= _distinct(limits.MAX_FILES)
    keys["channels"] |= _distinct(most_channels)
    keys["file"] = {"description": keys["file"].pop("description"), "anyOf": [keys["file"], keys["files"]]}
    table["not"] = {"anyOf": [{"required": ["file", "files"]}]}


def _distinct(most: int) -> dict[str, Any]:
    return {"minItems": 1, "maxItems": most, "uniqueItems": True}


def _between(least: float, most: float) -> dict[str, Any]:
    return {"type": "number", "minimum": least, "maximum": most}


if __name__ == "__main__":
    SHIPPED.write_text(schema_text(), "utf-8")
