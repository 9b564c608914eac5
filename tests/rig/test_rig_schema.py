import json
import re
import tomllib
from pathlib import Path

import pytest

from roomears.common.rig import Rig
from roomears.common.schema import SHIPPED, schema_text

MANUAL = (Path(__file__).parents[2] / "docs/rig.md").read_text("utf-8")
NODE = '[[node]]\nname = "a"\n'


@pytest.fixture(scope="module")
def validator():
    draft = pytest.importorskip("jsonschema").Draft7Validator
    draft.check_schema(schema := json.loads(SHIPPED.read_text("utf-8")))
    return draft(schema)


def test_the_shipped_schema_is_the_models():
    assert SHIPPED.read_text("utf-8") == schema_text(), "run: python -m roomears.common.schema"


@pytest.mark.parametrize(
    "text",
    [
        *re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL),
        "[room]\nsize = [6, 5]\n" + NODE + "position = [1, 2]\nmics = [[0.03, 0], [0, 0.03, 0]]",
        NODE + 'file = ["a.wav", "b.wav"]\narray = "line-2-spacing-5.8cm"',
        NODE + 'device = "USB"\narray = "circle-6-radius-43mm-centre-clockwise"\nreference_channels = [7]',
    ],
    ids=lambda text: f"{len(text)} characters",
)
def test_what_loads_is_valid(validator, text):
    Rig.model_validate(tomllib.loads(text))
    validator.validate(tomllib.loads(text))


@pytest.mark.parametrize(
    "keys",
    [
        "yaw = 3",
        "position = [1]",
        "mics = [[32, 0, 0]]",
        'array = "respeaker"',
        'array = "ps3-eye"\nmics = [[0, 0, 0]]',
        "channels = [-1]",
        "channels = [1, 1]",
        "files = []",
        "[room]\nsize = [600, 500, 270]",
    ],
)
def test_an_editor_sees_a_mistake(validator, keys):
    with pytest.raises(ValueError, match="validation error"):
        Rig.model_validate(tomllib.loads(NODE + keys))
    assert not validator.is_valid(tomllib.loads(NODE + keys))
