"""What one node's recording holds of each playing of the chirp."""

from dataclasses import dataclass

import numpy as np
import soxr

from roomears.common.errors import InputError
from roomears.dsp.chirp import EARLY, Chirp, arrival, responses_in
from roomears.dsp.decay import LEAST_RANGE_DB, OCTAVES_HZ, Decay, decay_of
from roomears.dsp.units import RATE, Floats
from roomears.runtime.recordings import Recording

MAX_SECONDS = 1800
MAX_REPEATS = 16
BEFORE_DIRECT = RATE // 100

_BLOCK = 1 << 16
_FULL_SCALE = 0.99
_MOST_CLIPPED = 3  # samples
_DEAF_DB = 40  # below the node's loudest microphone


@dataclass(frozen=True)
class Hearing:
    """`responses` is (mic, tap), with the direct sound at `BEFORE_DIRECT`, which is `arrival_s` into the recording."""

    responses: Floats
    arrival_s: float
    drift_ppm: float | None
    decay: Decay
    octaves: dict[int, Decay]
    warnings: list[str]


def hear(name: str, recording: Recording, chirp: Chirp) -> list[Hearing]:
    """One for each time that the chirps were played, in order."""
    if recording.length > MAX_SECONDS * recording.rate:
        raise InputError(
            f"Node {name!r}: its recording lasts {recording.length / recording.rate / 60:.0f} minutes, and the limit "
            f"is {MAX_SECONDS // 60}. Cut it down to the chirps."
        )
    found = (_hear_one(recording, train[:MAX_REPEATS], chirp) for train in chirp.trains_in(_mono(recording)))
    if hearings := [hearing for hearing in found if hearing]:
        return hearings
    raise InputError(
        f"Node {name!r}: no chirps were heard. It must record at least two whole ones, each with the silence after "
        "it. Check that they are those of --write-chirp, and the file's sample rate; or play them louder."
    )


def _mono(recording: Recording) -> Floats:
    """At 16 kHz. The weights differ, so that an inverted microphone does not cancel its neighbour."""
    stream = soxr.ResampleStream(recording.rate, RATE, 1, "float32")
    weights = np.linspace(1, 0.5, recording.channels, dtype=np.float32)
    pieces = [stream.resample_chunk(weights @ _finite(block)) for block in recording.blocks(_BLOCK)]
    return np.concatenate([*pieces, stream.resample_chunk(np.zeros(0, np.float32), last=True)])


def _finite(block: Floats) -> Floats:
    return np.nan_to_num(block, posinf=0, neginf=0)


def _stretch(recording: Recording, start: int, stop: int) -> Floats:
    pieces = []
    for at, block in zip(range(0, stop, _BLOCK), recording.blocks(_BLOCK), strict=False):
        if at + _BLOCK > start:
            pieces.append(_finite(block[:, max(start - at, 0) : stop - at]))
    return np.concatenate(pieces, axis=1)


def _hear_one(recording: Recording, peaks: list[int], chirp: Chirp) -> Hearing | None:
    first_s = max(peaks[0] - EARLY, 0) // RATE  # whole seconds are whole samples at both rates
    stop_s = (peaks[-1] + chirp.period + chirp.size - chirp.stretch) // RATE + 1
    audio = _stretch(recording, first_s * recording.rate, stop_s * recording.rate)
    clipped = (np.abs(audio) >= _FULL_SCALE).sum(axis=1) * (np.abs(audio).max(axis=1) <= 1)  # floats can go higher
    audio -= audio.mean(axis=1, keepdims=True)
    heard = responses_in(audio, recording.rate, [peak - first_s * RATE for peak in peaks], chirp)
    if heard is None:
        return None
    direct = max(arrival(heard.responses), BEFORE_DIRECT)
    responses = heard.responses[:, direct - BEFORE_DIRECT :]
    decay = decay_of(responses)
    # An octave above the recording's own band would show only the resampler's edge.
    octaves = {hz: decay_of(responses, hz) for hz in OCTAVES_HZ if hz < recording.rate / 2}
    warnings = _of_channels(recording.channel_map, clipped, responses) + _of_decay(decay)
    if heard.drift_ppm is None:
        warnings.append("samples were lost between the chirps, so its clock's drift is not undone. Measure again.")
    if heard.repeats_used < len(peaks):
        warnings.append(
            f"{len(peaks) - heard.repeats_used} of {len(peaks)} chirps differ from the best and are left out. "
            "Samples were lost, or something moved."
        )
    return Hearing(responses, first_s + (heard.start + direct) / RATE, heard.drift_ppm, decay, octaves, warnings)


def _of_channels(channels: list[int], clipped: Floats, responses: Floats) -> list[str]:
    warnings = []
    if loud := [channel for channel, share in zip(channels, clipped, strict=True) if share > _MOST_CLIPPED]:
        warnings.append(
            f"{clipped.sum()} samples are clipped on {_named(loud)}, which bends the response. "
            "Play more softly, or lower the input's gain."
        )
    peaks = np.abs(responses).max(axis=1)
    if deaf := [own for own, peak in zip(channels, peaks, strict=True) if peak < peaks.max() * 10 ** (-_DEAF_DB / 20)]:
        warnings.append(f"no chirp is heard on {_named(deaf)}. Check the microphone, or leave it out of 'channels'.")
    return warnings


def _of_decay(decay: Decay) -> list[str]:
    if decay.t60_s is not None:
        return []
    if decay.range_db >= LEAST_RANGE_DB:
        return ["no T60: the sound dies at once, as in a cable. Check that the input is a microphone."]
    return [
        f"no T60: the sound decays by only {decay.range_db:.0f} dB before it meets the noise, and {LEAST_RANGE_DB} are "
        "needed. Play louder, use more --repeats, or quieten the room."
    ]


def _named(channels: list[int]) -> str:
    return f"channel{'s' * (len(channels) > 1)} {', '.join(map(str, channels))}"
