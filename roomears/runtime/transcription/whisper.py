"""The recogniser's process: faster-whisper, behind pickles on stdin and stdout. It ends when stdin does."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from roomears.common.errors import InputError
from roomears.common.tomlfile import did_you_mean
from roomears.dsp.units import RATE, Floats
from roomears.runtime.transcription.models import CONVERTING, NO_EXTRA, WEIGHTS
from roomears.runtime.transcription.orders import Heard, Order, Setup, Word

_SURE, _SURE_AFTER_S = 0.8, 3.0
_UNREAD_S = 1.5
_DECODING = {
    "word_timestamps": True,
    "without_timestamps": True,
    "condition_on_previous_text": False,
    "temperature": (0.0, 0.3, 0.6),  # each is tried only if the last gave a loop or a wild guess
    "best_of": 2,
}


class Whisper:
    def __init__(self, setup: Setup, tell: Callable[[str], None]) -> None:
        try:
            from faster_whisper import WhisperModel
        except (ImportError, OSError) as error:
            raise InputError(f"faster-whisper does not load: {error}. {NO_EXTRA}") from None
        folder = setup.model if isinstance(setup.model, Path) else _fetched(setup.model, tell)
        try:
            self._model = WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=setup.threads)
        except Exception as error:  # CTranslate2, tokenizers and the hub each have their own kinds
            raise InputError(
                f"{folder}: does not load as a Whisper model: {_gist(error)}. "
                f"It needs {WEIGHTS}, config.json, a vocabulary and tokenizer.json, as made by: {CONVERTING}"
            ) from None
        known = self._model.supported_languages
        if setup.language is not None and setup.language not in known:
            raise InputError(f"The model knows no language {setup.language!r}. Use one of: {', '.join(sorted(known))}.")

    def hear(self, order: Order) -> Heard:
        """Whisper makes up words for any sound, so its own detector first says which sounds are a voice."""
        from faster_whisper.vad import get_speech_timestamps

        voiced = [(own["start"], own["end"]) for own in get_speech_timestamps(order.audio, threshold=0.35)]
        if not voiced:
            return Heard([])
        first, last = voiced[0][0], voiced[-1][1]
        language, is_sure = self._language(order.audio[first:last], order)
        words = [
            Word(float(own.start) + first / RATE, float(own.end) + first / RATE, own.word)
            for own in self._words(order.audio[first:last], language)
        ]
        kept = [
            own
            for own in words
            if any(own.start_s * RATE <= end and start <= own.end_s * RATE for start, end in voiced)
        ]
        return Heard(kept, language, is_sure)

    def _language(self, audio: Floats, order: Order) -> tuple[str, bool]:
        if order.language or not self._model.model.is_multilingual:
            return order.language or "en", True
        language, probability, _ = self._model.detect_language(audio)
        if probability < _SURE:
            return order.likely or language, False
        return language, len(audio) >= _SURE_AFTER_S * RATE

    def _words(self, audio: Floats, language: str) -> list[Any]:
        """Each further segment is another pass, over what follows the last word. That pays only if much is left."""
        import ctranslate2

        ctranslate2.set_random_seed(0)
        words: list[Any] = []
        for segment in self._model.transcribe(audio, language, **_DECODING)[0]:
            words += segment.words
            if words and words[-1].end > len(audio) / RATE - _UNREAD_S:
                break
        return words


def _fetched(name: str, tell: Callable[[str], None]) -> Path:
    """A model that has been downloaded once is used with no call to the hub."""
    from faster_whisper import available_models, download_model

    if "/" not in name and name not in (names := available_models()):
        raise InputError(
            f"No model is called {name!r}, and no folder of that name holds a {WEIGHTS}.{did_you_mean(name, names)} "
            f"Use a folder, or one of: {', '.join(names)}."
        )
    with suppress(Exception):
        if ((folder := Path(download_model(name, local_files_only=True))) / WEIGHTS).is_file():
            return folder
    tell(f"Downloading the model {name} from Hugging Face. This is needed only once.")
    try:
        return Path(download_model(name))
    except Exception as error:
        raise InputError(
            f"The model {name} cannot be downloaded: {_gist(error)}. "
            "Check its name and the internet connection, or copy its folder here and give that as --model."
        ) from None


def _gist(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].split(". ")[0][:200].rstrip(".")


def _serve() -> None:
    # Without these, ONNX Runtime and the hub's client report on their use.
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # spinning threads would crowd out the one that they wait for
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints

    def reply(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    try:
        whisper = Whisper(pickle.load(sys.stdin.buffer), reply)
        reply(None)
        while True:
            reply(whisper.hear(pickle.load(sys.stdin.buffer)))
    except (EOFError, BrokenPipeError):
        pass
    except Exception as error:
        reply(error if isinstance(error, InputError) else RuntimeError(_gist(error)))


if __name__ == "__main__":
    _serve()
