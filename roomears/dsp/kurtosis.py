"""The output of greatest kurtosis in every bin, by steepest ascent with an exact line search (Zarzoso and Comon, 2010).

Along a line y + μg, the kurtosis is K(μ) = P(μ) / Q(μ)² - 2, where P = E|y + μg|⁴ - |E(y + μg)²|² is a quartic and
Q = E|y + μg|² a quadratic. K' is zero where P'Q - 2PQ' is. Its fifth powers cancel, which leaves a quartic.
"""

from typing import Any

import numpy as np

from roomears.dsp.algebra import TINY
from roomears.dsp.compiled import kernel, spread
from roomears.dsp.lanes import WIDTH, add_product, complexes, conj, fill, join, power, real, reals, sqrt
from roomears.dsp.tiles import COMPLEX
from roomears.dsp.units import Floats

UNHEARD = 1e-3  # a whitened output with less power than this is below the regularisation, and may be only rounding
_LEAST_LEAD = 1e-4  # of a quartic's largest coefficient: Ferrari's formula divides by the leading one
_TERMS = 8  # P's five coefficients and then Q's three, lowest power first


def climb(spectra: Floats, start: Floats, sign: int, iterations: int, tolerance: float) -> Floats:
    """The unit row w (tile, 1, channel) whose output w z has the greatest `sign` * K, or |K| if `sign` is 0.

    A tile stops once no step in it is longer than `tolerance`, which is about an angle in radians.
    """
    rows = start.copy()
    spread(_climb, len(spectra), np.ascontiguousarray(spectra), sign, iterations, tolerance, rows)
    return rows


@kernel
def _climb(start: int, stop: int, z_: Floats, sign: int, iterations: int, tolerance: float, w_: Floats) -> None:
    z, w = complexes(z_), complexes(w_)
    channels, frames = z.shape[1:]
    y, g = complexes(np.empty((frames, COMPLEX), np.float32)), complexes(np.empty((frames, COMPLEX), np.float32))
    way = complexes(np.empty((channels, COMPLEX), np.float32))
    terms_, steps_ = np.empty((_TERMS, WIDTH), np.float32), np.empty((1, WIDTH), np.float32)
    for at in range(start, stop):
        row = w[at, 0]
        for _ in range(iterations):
            _unit_output(row, z[at], y)
            _gradient(y, z[at], way)
            _unit_output(way, z[at], g)
            _along(y, g, reals(terms_))
            longest = 0.0
            for lane in range(WIDTH):
                steps_[0, lane] = step = best_step(terms_[:, lane], sign)
                longest = max(longest, abs(step))
            for i in range(channels):
                row[i] = add_product(row[i], way[i], reals(steps_)[0])
            if longest < tolerance:
                break
        _unit_output(row, z[at], y)


@kernel
def _unit_output(row: Any, z: Any, output: Any) -> None:
    """Scale the row to unit length, and give its output."""
    length = fill(TINY**2)
    for i in range(len(row)):
        length += power(row[i])
    for i in range(len(row)):
        row[i] /= sqrt(length)
    for t in range(len(output)):
        total = join(0, 0)
        for i in range(len(row)):
            total = add_product(total, row[i], z[i, t])
        output[t] = total


@kernel
def _gradient(y: Any, z: Any, way: Any) -> None:
    """∂K/∂w*, up to scale: E[(|y|² y - E[y²] y* - (P / Q) y) z*]."""
    second, fourth, square = fill(TINY), fill(0), join(0, 0)
    for t in range(len(y)):
        second += power(y[t])
        fourth = add_product(fourth, power(y[t]), power(y[t]))
        square = add_product(square, y[t], y[t])
    square /= len(y)
    ratio = (fourth - power(square) * len(y)) / second
    for i in range(len(way)):
        total = join(0, 0)
        for t in range(len(y)):
            total = add_product(total, y[t] * (power(y[t]) - ratio) - square * conj(y[t]), conj(z[i, t]))
        way[i] = total


@kernel
def _along(y: Any, g: Any, terms: Any) -> None:
    """P and Q, from |y + μg|² = a + bμ + cμ² and (y + μg)² = y² + 2ygμ + g²μ²."""
    a = b = c = aa = ab = middle = bc = cc = fill(0)
    yy = yg = gg = join(0, 0)
    for t in range(len(y)):
        a_t, b_t, c_t = power(y[t]), real(y[t] * conj(g[t])) * 2, power(g[t])
        a, b, c = a + a_t, b + b_t, c + c_t
        aa, ab, bc, cc = aa + a_t * a_t, ab + a_t * b_t, bc + b_t * c_t, cc + c_t * c_t
        middle += b_t * b_t + a_t * c_t * 2
        yy, yg, gg = yy + y[t] * y[t], yg + y[t] * g[t], gg + g[t] * g[t]
    each = 1 / len(y)
    yy, yg, gg = yy * each, yg * (2 * each), gg * each
    terms[0] = aa * each - power(yy)
    terms[1] = (ab * each - real(yy * conj(yg))) * 2
    terms[2] = middle * each - power(yg) - real(yy * conj(gg)) * 2
    terms[3] = (bc * each - real(yg * conj(gg))) * 2
    terms[4] = cc * each - power(gg)
    terms[5], terms[6], terms[7] = a * each, b * each, c * each


@kernel
def best_step(terms: Floats, sign: int) -> float:
    """The μ of greatest contrast, among zero and the real parts of the roots of K'."""
    p0, p1, p2, p3, p4 = float(terms[0]), float(terms[1]), float(terms[2]), float(terms[3]), float(terms[4])
    q0, q1, q2 = float(terms[5]), float(terms[6]), float(terms[7])
    roots = quartic_roots(
        p1 * q0 - 2 * p0 * q1,
        2 * p2 * q0 - p1 * q1 - 4 * p0 * q2,
        3 * (p3 * q0 - p1 * q2),
        4 * p4 * q0 + p3 * q1 - 2 * p2 * q2,
        2 * p4 * q1 - p3 * q2,
    )
    best, most = 0.0, -np.inf
    for mu in (0.0, *roots):
        level = q0 + mu * (q1 + mu * q2)
        kurtosis = (p0 + mu * (p1 + mu * (p2 + mu * (p3 + mu * p4)))) / level**2 - 2
        contrast = sign * kurtosis if sign else abs(kurtosis)
        is_heard = level > UNHEARD * max(q0, 1.0) * (1 + mu * mu)  # not by q0 alone, or steps would sink ever lower
        if is_heard and contrast > most:
            best, most = mu, contrast
    return best


@kernel
def quartic_roots(a0: float, a1: float, a2: float, a3: float, a4: float) -> tuple[float, float, float, float]:
    """The real parts of the roots of a0 + a1 μ + ... + a4 μ⁴, by Ferrari's formula. One at infinity is large."""
    least = _LEAST_LEAD * max(abs(a0), abs(a1), abs(a2), abs(a3))
    lead = a4 if abs(a4) > least else least
    b, c, d, e = a3 / (4 * lead), a2 / lead, a1 / lead, a0 / lead
    p, q, r = c - 6 * b * b, d - 2 * b * c + 8 * b**3, e - b * d + b * b * c - 3 * b**4  # x⁴ + px² + qx + r, μ = x - b
    square = max(_largest_cubic_root(2 * p, p * p - 4 * r, -q * q), 0.0)
    # The quartic is (x² + sx + (p + s² - gap) / 2)(x² - sx + (p + s² + gap) / 2), where gap = q / s.
    s, gap = np.sqrt(square), np.copysign(np.sqrt(max((p + square) ** 2 - 4 * r, 0.0)), q)
    left, right = np.sqrt(max(2 * (gap - p) - square, 0.0)), np.sqrt(max(-2 * (gap + p) - square, 0.0))
    return (-s - left) / 2 - b, (-s + left) / 2 - b, (s - right) / 2 - b, (s + right) / 2 - b


@kernel
def _largest_cubic_root(a: float, b: float, c: float) -> float:
    """Of x³ + ax² + bx + c, by Viète's formula if three roots are real and Cardano's if one is."""
    q, r = (a * a - 3 * b) / 9, (2 * a**3 - 9 * a * b + 27 * c) / 54
    if r * r < q**3:
        return float(2 * np.sqrt(q) * np.cos(np.arccos(min(max(-r / np.sqrt(q**3), -1.0), 1.0)) / 3) - a / 3)
    first = -np.copysign((abs(r) + np.sqrt(r * r - q**3)) ** (1 / 3), r)
    return float(first + (q / first if first else 0.0) - a / 3)
