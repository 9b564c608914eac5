"""The real recogniser's smallest model, from OpenAI's weights. CTranslate2's own converter would need PyTorch."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

_FILES = ["model.safetensors", "generation_config.json", "config.json", "tokenizer.json"]


def whisper_folder(size="tiny"):
    """It is made once, and kept in the hub's cache. Without the extra, the test is skipped."""
    pytest.importorskip("faster_whisper", reason="needs: uv sync --extra transcribe")
    from huggingface_hub import cached_assets_path, snapshot_download

    folder = cached_assets_path("roomears", "tests") / f"whisper-{size}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as draft:
            _convert(Path(snapshot_download(f"openai/whisper-{size}", allow_patterns=_FILES)), Path(draft))
            with suppress(OSError):  # another worker was quicker
                Path(draft).rename(folder)
    return folder


def _convert(source, folder):
    from ctranslate2.specs import WhisperSpec
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights = {name.removeprefix("model."): own for name, own in load_file(source / _FILES[0]).items()}
    generation, config = (json.loads((source / name).read_bytes()) for name in _FILES[1:3])
    spec = WhisperSpec(
        *(config[f"{half}_{what}"] for half in ("encoder", "decoder") for what in ("layers", "attention_heads"))
    )
    _Filler(weights).fill(spec)
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    spec.register_vocabulary([tokenizer.id_to_token(at) for at in range(config["vocab_size"])])
    spec.validate()
    spec.optimize("int8")
    spec.save(str(folder))
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")


class _Filler:
    def __init__(self, weights):
        self._weights = weights

    def fill(self, spec):
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = spec.decoder.projection.weight = self._weights["decoder.embed_tokens.weight"]
        for name, half in ("encoder", spec.encoder), ("decoder", spec.decoder):
            half.position_encodings.encodings = self._weights[f"{name}.embed_positions.weight"]
            self._norm(half.layer_norm, f"{name}.layer_norm")
            for number, layer in enumerate(half.layer):
                at = f"{name}.layers.{number}"
                self._attention(layer.self_attention, f"{at}.self_attn", ["q k v", "out"])
                if name == "decoder":
                    self._attention(layer.attention, f"{at}.encoder_attn", ["q", "k v", "out"])
                self._linear(layer.ffn.linear_0, f"{at}.fc1")
                self._linear(layer.ffn.linear_1, f"{at}.fc2")
                self._norm(layer.ffn.layer_norm, f"{at}.final_layer_norm")

    def _attention(self, spec, name, fused):
        self._norm(spec.layer_norm, f"{name}_layer_norm")
        for linear, parts in zip(spec.linear, fused, strict=True):
            self._linear(linear, *(f"{name}.{part}_proj" for part in parts.split()))

    def _linear(self, spec, *names):
        """Several layers are stacked into one. Whisper's keys have no bias."""
        matrices = {name: self._weights[f"{name}.weight"] for name in names}
        spec.weight = np.concatenate(list(matrices.values()))
        spec.bias = np.concatenate(
            [self._weights.get(f"{name}.bias", np.zeros(len(own), own.dtype)) for name, own in matrices.items()]
        )

    def _norm(self, spec, name):
        spec.gamma, spec.beta = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
