"""The thesis's chapters 3 and 4 as plainly as they can be written, and mixtures to try them on."""

import numpy as np


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / 2**0.5


def mixture(seed, bins, channels, sources, frames):
    """Spectra, and their mixing: sources whose loudness is shared by all bins reach a row from fixed directions."""
    rng = np.random.default_rng(seed)
    speech = noise(rng, bins, sources, frames) * np.exp(1.2 * rng.standard_normal((sources, frames)))
    turns = np.linspace(0.8, 2.4, bins)[:, None, None] * np.linspace(-1, 1, sources) * np.arange(channels)[:, None]
    mixing = np.exp(1j * turns)
    return mixing @ speech, mixing


def leak_db(demixing, mixing):
    """(bin): how much of the other sources the outputs hold, in whatever order."""
    power = np.sort(abs(demixing @ mixing) ** 2, axis=2)
    return 10 * np.log10(np.mean(power[..., :-1].sum(axis=2) / power[..., -1], axis=1))


def descended(demixing, x, psi, iterations, step, scaled):
    """One bin's W, by (4.4), (4.24) and (4.25)."""
    mixing = np.linalg.inv(demixing)
    for _ in range(iterations):
        y = np.linalg.solve(mixing, x)
        covariance = (y / np.maximum(abs(y), 1e-30)) @ (psi * y).conj().T / x.shape[1]
        d = abs(covariance).sum() / psi.mean(axis=1).sum() if scaled else 1
        mixing = d * (mixing - step * mixing @ (np.diag(psi.mean(axis=1)) - covariance / d))
    return np.linalg.inv(mixing)


def levelled(x):
    return x / np.sqrt(np.mean(abs(x) ** 2))


def floored(x):
    return np.hstack([x, 3e-4 * x.shape[1] * np.eye(len(x))])


def rr_ica(spectra, weighting, taps, iterations, step, alpha):
    """Section 4.2.4, with the scaled gradient."""
    _, sources, frames = spectra.shape
    psi, expected, found = np.ones((sources, frames + sources)), 0, []
    h, epsilon, last_error = np.exp(-4 * np.arange(taps) / max(taps, 1)), 0, 0
    h /= h.sum()
    for x in (floored(levelled(own)) for own in spectra[::-1]):
        above = np.array(found[::-1][:taps])
        w = np.tensordot(h[: len(above)], above, 1) / abs(h[: len(above)]).sum() if len(above) else np.eye(sources)
        if weighting:
            w = w / np.sqrt(np.mean(abs(w @ x) ** 2, axis=1, keepdims=True))
        w = descended(w, x, psi, iterations, step, scaled=True)
        w = w * (np.exp(-1j * np.angle(np.diag(w))) / abs(w).sum(axis=1))[:, None]
        found.append(w)
        if weighting:
            power = abs(w @ x) ** 2
            expected = alpha * expected + (1 - alpha) * power / power.sum()
            psi = expected / expected.sum(axis=0)
        if taps and len(above) == taps:
            d = abs(np.linalg.det(above))
            error = abs(np.linalg.det(w)) - h @ d
            epsilon, last_error = max(epsilon + (1e-3 if error * last_error < 0 else -1e-3), 1e-3), error
            h = h + 0.01 * error * d / (d @ d + epsilon)
    return np.array(found[::-1])
