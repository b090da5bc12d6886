"""What a candidate boundary is judged on."""

import numpy as np

from ...jit import kernel
from ...shapes.contour import area, nearest, normals, perimeter
from . import bits
from .bits import SIDE
from .polygon import POINTS, hull, moments
from .tile import MIDDLE, gather

NAMES = (
 "edge","wide edge","inner slope","outer slope","far slope","contrast","far contrast","spread","inner gradient","outer gradient",
 "outer spread","along outer","along edge","along inner","rim","seed rim","seed out","core","edge mean","unit",
 "edge sign","dark","contrast sign","edge low","contrast low","overlap","alike","aligned","level","gaps",
 "skew","seed closer","seed shift","seed level","seed side","flat out","cross","detour","rim sharp","out min",
 "snr","sharp","texture","inner sign","outer sign","far sign","out kin","wrong",
 "cover","uncovered","depth","shallow","centre","ratio","ratio high","ratio low","q in","q mid","q big","q huge","click radius","click depth",
 "small","radius","cells","concavity","rough","elongation","bending","unelliptic","corner","border","off tile",
"m level","m in","m out","m far","m edge","m snr","even","valley","gsnr","path","hull","second","mean","outside","aligned wide","coherent","aligned in","aligned out","ridge","along far","edge run",
)
COUNT = len(NAMES)
F = np.float32
EPS = F(0.02)
BINS = 16
# Rows of the table of samples, which has a column for each point of the contour.
IN3, IN1, ON, OUT1, OUT3, OUT5, AHEAD, BEHIND, AHEAD3, BEHIND3, WAY = range(11)
STOPS = 5
SAMPLED = WAY + STOPS
BAND, MEAN, OUTSIDE, SEED, NEXT_OUT, NEXT_ON, NEXT_IN, WEIGHT = range(SAMPLED, SAMPLED + 8)
OFFSETS = (-3.0, -1.0, 0.0, 1.0, 3.0, 5.0)


@kernel
def _gap(p: np.ndarray, a: int, b: int) -> float:
    total = F(0)
    for i in range(POINTS):
        total += p[WEIGHT, i] * np.sqrt(abs(p[a, i] - p[b, i]))
    return total * total + EPS


@kernel
def _lean(p: np.ndarray, a: int, b: int, scale: float) -> float:
    total = F(0)
    for i in range(POINTS):
        total += p[WEIGHT, i] * (p[a, i] - p[b, i]) / (abs(p[a, i] - p[b, i]) + F(scale))
    return total


@kernel
def _near(p: np.ndarray, a: int, b: int, scale: float) -> float:
    total, square = F(0), F(scale * scale)
    for i in range(POINTS):
        total += p[WEIGHT, i] * square / (square + (p[a, i] - p[b, i]) * (p[a, i] - p[b, i]))
    return total


@kernel
def _share(p: np.ndarray, a: int, b: int, c: int, d: int) -> float:
    total = F(0)
    for i in range(POINTS):
        first = abs(p[a, i] - p[b, i])
        total += p[WEIGHT, i] * first / (first + abs(p[c, i] - p[d, i]) + EPS)
    return total


@kernel
def _bin(value: float) -> int:
    return np.uint8((value / (abs(value) + F(0.7)) + F(1)) * F(BINS / 2 - 1e-3))


@kernel
def describe(contours, kinds, values, slope, bounds, step, seed, seed_radius, sized, again):
    out = np.zeros((len(contours), COUNT), F)
    bins = np.empty((SIDE, SIDE), np.uint8)
    for y in range(SIDE):
        for x in range(SIDE):
            bins[y, x] = _bin(values[y, x])
    sy = sx = seed_level = 0.0
    for k in range(len(seed)):
        sy += seed[k, 0] / len(seed)
        sx += seed[k, 1] / len(seed)
        seed_level += values[min(max(int(seed[k, 0] + .5), 0), SIDE - 1), min(max(int(seed[k, 1] + .5), 0), SIDE - 1)] / len(seed)
    p, g = np.empty((WEIGHT + 1, POINTS), F), np.empty((4, POINTS), F)
    ys, xs = np.empty((SAMPLED, POINTS), F), np.empty((SAMPLED, POINTS), F)
    gy, gx = np.empty((4, POINTS), F), np.empty((4, POINTS), F)
    q = np.empty((4, POINTS + 3), F)
    cells, inner, outer = np.empty(SIDE * SIDE, F), np.empty(BINS, F), np.empty(BINS, F)
    m = np.empty(6)
    rows = np.arange(WEIGHT + 1)
    in3, in1, on, out1, out3, out5, ahead, behind = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]
    band, mean_, outside_, seed_ = rows[BAND], rows[MEAN], rows[OUTSIDE], rows[SEED]
    for c in range(len(contours)):
        contour = contours[c]
        used, off = 1e-6, 0.0
        for i in range(POINTS):
            y, x = contour[i, 0], contour[i, 1]
            p[WEIGHT, i] = (bounds[0] + 0.6 < y) & (y < bounds[2] - 0.6) & (bounds[1] + 0.6 < x) & (x < bounds[3] - 0.6)
            used += p[WEIGHT, i]
            off += max(abs(y - MIDDLE), abs(x - MIDDLE)) > 30
        size, cy, cx, yy, yx, xx = moments(contour)
        r = np.sqrt(size / np.pi)
        length = perimeter(contour) + 1e-6
        half = 2 * size / length
        d = F(max(0.08 * half, 0.7))
        outward = normals(contour)
        det = max(yy * xx - yx * yx, 1e-6)
        for i in range(POINTS + 3):
            j = i if i < POINTS else i - POINTS
            q[0, i], q[1, i], q[2, i], q[3, i] = contour[j, 0], contour[j, 1], outward[j, 0], outward[j, 1]
        for k in range(6):
            o = F(OFFSETS[k]) * d
            for i in range(POINTS):
                ys[k, i], xs[k, i] = q[0, i] + o * q[2, i], q[1, i] + o * q[3, i]
        for k in range(4):
            o = F((1, -1, 3, -3)[k]) * d
            for i in range(POINTS):
                ys[AHEAD + k, i], xs[AHEAD + k, i] = q[0, i] + o * q[3, i], q[1, i] - o * q[2, i]
        for k in range(STOPS):
            t = F((k + 1) / STOPS)
            for i in range(POINTS):
                ys[WAY + k, i] = F(sy) + t * (q[0, i] - F(2) * d * q[2, i] - F(sy))
                xs[WAY + k, i] = F(sx) + t * (q[1, i] - F(2) * d * q[3, i] - F(sx))
        gather(values, ys, xs, p[:SAMPLED])
        for k in range(4):
            o = F(3 * d if k == 3 else -2.5 * d - 0.325 * k * half)
            for i in range(POINTS):
                gy[k, i], gx[k, i] = q[0, i] + o * q[2, i], q[1, i] + o * q[3, i]
        gather(slope, gy, gx, g)
        bending = unelliptic = corner = g1 = g3 = F(0)
        for i in range(POINTS):
            p[WEIGHT, i] /= F(used)
            bending += F(1) - q[2, i] * q[2, i + 2] - q[3, i] * q[3, i + 2]
            v, u = q[0, i] - F(cy), q[1, i] - F(cx)
            unelliptic += abs(np.sqrt(abs(F(xx) * v * v - F(2 * yx) * v * u + F(yy) * u * u) * F(0.25 / det)) - F(1))
            g1 += np.sqrt(abs(g[0, i])) + np.sqrt(abs(g[1, i])) + np.sqrt(abs(g[2, i]))
            g3 += p[WEIGHT, i] * np.sqrt(abs(g[3, i]))
            turn = F(1) - q[2, i] * q[2, i + 3] - q[3, i] * q[3, i + 3]
            corner += turn * turn
        inner_gradient = 2 * d * (g1 / (3 * POINTS)) ** 2 + EPS
        # the interior
        masks = bits.inside(contour)
        for k in range(BINS):
            inner[k] = outer[k] = 0
        n, total, skip = 0, F(0), 1 + int(r / 7)
        for row in range(0, SIDE, skip):
            word = masks[row]
            if word:
                for x in range(0, SIDE, skip):
                    if (word >> np.uint64(x)) & np.uint64(1):
                        cells[n] = values[row, x]
                        total += values[row, x]
                        inner[bins[row, x]] += 1
                        n += 1
        mean, mad = total / F(max(n, 1)), F(0)
        for k in range(n):
            mad += np.sqrt(abs(cells[k] - mean))
        spread = (mad / max(n, 1)) ** 2 + EPS
        outside = F(0)
        for i in range(POINTS):
            p[BAND, i] = (p[OUT1, i] + p[OUT3, i]) * F(0.5)
            outside += p[WEIGHT, i] * p[BAND, i]
        for i in range(POINTS):
            p[MEAN, i], p[OUTSIDE, i], p[SEED, i] = mean, outside, seed_level
            p[NEXT_OUT, i], p[NEXT_ON, i], p[NEXT_IN, i] = p[OUT3, i - 2], p[ON, i - 2], p[IN3, i - 2]
            outer[_bin(p[OUT1, i])] += p[WEIGHT, i] / 2
            outer[_bin(p[OUT3, i])] += p[WEIGHT, i] / 2
        overlap = wrong = 0.0
        for k in range(BINS):
            a = inner[k] / max(n, 1)
            overlap += np.sqrt(a * outer[k])
            wrong += a * outer[k] / (a + outer[k] + 1e-6)
        cover = 0.0
        for k in range(len(seed)):
            row, column = min(max(int(seed[k, 0] + 0.5), 0), SIDE - 1), min(max(int(seed[k, 1] + 0.5), 0), SIDE - 1)
            cover += ((masks[row] >> np.uint64(column)) & np.uint64(1)) / len(seed)
        _, dy, dx = nearest(contour, sy, sx)
        depth = np.sqrt(dy * dy + dx * dx) * (1 if cover > 0.5 else -1) / half
        depth = max(depth, -1.0)
        sign = 1.0 if outside > mean else -1.0
        edge, wide, contrast = _gap(p, out1, in1), _gap(p, out3, in3), _gap(p, band, mean_)
        cross = core = detour = rim_sharp = rim = flat = edge_mean = F(0)
        for i in range(POINTS):
            w, e = p[WEIGHT, i], abs(p[OUT1, i] - p[IN1, i])
            most = max(max(abs(p[WAY + 1, i] - p[SEED, i]), abs(p[WAY + 2, i] - p[WAY, i])), max(abs(p[WAY + 3, i] - p[WAY + 1, i]), abs(p[WAY + 4, i] - p[WAY + 2, i])))
            far = max(max(abs(p[WAY + 1, i] - p[SEED, i]), abs(p[WAY + 2, i] - p[SEED, i])), max(abs(p[WAY + 3, i] - p[SEED, i]), abs(p[WAY + 4, i] - p[SEED, i])))
            core += w * np.sqrt(most)
            cross += w * most / (most + e + EPS)
            detour += w * far / (far + abs(p[BAND, i] - p[SEED, i]) + EPS)
            rim_sharp += w * e / (e + abs(p[IN1, i] - p[IN3, i]) + abs(p[OUT3, i] - p[OUT1, i]) + EPS)
            rim += w * p[IN3, i]
            flat += w * F(abs(p[OUT5, i] - p[OUT3, i]) < F(1e-3))
            edge_mean += w * e
        ridge = lag = steady = F(0)
        for i in range(POINTS):
            w, e = p[WEIGHT, i], p[OUT1, i] - p[IN1, i]
            a, b = p[OUT1, i] - p[IN3, i], p[OUT1, i] - p[OUT5, i]
            ridge += w * F(sign) * (abs(a) * b + abs(b) * a) / (a * a + b * b + EPS * EPS)
            lag += w * np.sqrt(abs(p[ON, i] - p[ON, i - 8]))
            f = p[OUT1, i - 2] - p[IN1, i - 2]
            steady += w * F(2) * e * f / (e * e + f * f + EPS * EPS)
        weakest, run = 1e9, 0.0
        for i in range(POINTS):
            g[0, i] = sign * (p[OUT1, i] + p[OUT3, i] - p[IN1, i] - p[IN3, i]) / 2 if p[WEIGHT, i] else wide
        for i in range(6):
            run += g[0, POINTS - 1 - i] / 6
        for i in range(POINTS):
            run += (g[0, i] - g[0, i - 6]) / 6
            weakest = min(weakest, run)
        for k in range(6):
            m[k] = 0
            for i in range(POINTS):
                m[k] += p[WEIGHT, i] * p[k, i]
        mt = 0.02 + abs(m[0] - mean) + abs(m[1] - m[0]) + abs(m[3] - m[1]) + abs(m[4] - m[3]) + abs(m[5] - m[4])
        dark = _lean(p, band, mean_, 0.2 * contrast)
        level = _share(p, on, mean_, on, out3)
        ratio, inset = np.log(half / seed_radius), np.log(max(depth * half, 0.05) / seed_radius)
        concavity = max(1 - size / max(area(hull(contour)), size), 0)
        logs = (
            edge + 0., wide + 0., _gap(p, in1, in3) + 0., _gap(p, out3, out1) + 0., _gap(p, out5, out3) + 0., contrast + 0., _gap(p, out5, mean_) + 0.,
            spread + 0., inner_gradient + 0., 2 * d * g3 * g3 + 0.02,
            _gap(p, band, outside_) + 0., _gap(p, out3, rows[NEXT_OUT]) + 0., _gap(p, on, rows[NEXT_ON]) + 0., _gap(p, in3, rows[NEXT_IN]) + 0.,
            _gap(p, in3, mean_) + 0., _gap(p, in3, seed_) + 0., _gap(p, band, seed_) + 0., core * core + 0.02, edge_mean + 0.02, 1.0,
        )
        for k in range(20):
            out[c, k] = np.log(F(logs[k]))
        rest = (
            abs(_lean(p, out1, in1, 0.2 * edge)) + 0., dark + 0., abs(dark) + 0., _near(p, out1, in1, 0.3 * edge) + 0., _near(p, band, mean_, 0.3 * contrast) + 0.,
            overlap, _near(p, band, mean_, 2.0 * spread) + 0., _share(p, out1, in1, ahead, behind) + 0., level + 0., _near(p, out1, in1, 1.5 * inner_gradient) + 0.,
            sign * (rim - mean) / (abs(outside - mean) + spread), _share(p, in3, seed_, band, seed_) + 0.,
            abs(rim - seed_level) / (abs(rim - seed_level) + abs(rim - outside) + 0.02), np.log(1 + abs(seed_level - mean) / spread),
            (seed_level - mean) * sign / (spread + abs(seed_level - mean)), flat + 0., cross + 0., detour + 0., rim_sharp + 0., weakest / (abs(weakest) + wide),
            contrast / (contrast + 3.0 * spread), edge / (edge + wide + 0.), inner_gradient / (inner_gradient + spread + 0.),
            sign * _lean(p, in1, in3, 0.3 * wide), sign * _lean(p, out3, out1, 0.3 * wide), sign * _lean(p, out5, out3, 0.3 * wide), _near(p, out3, in3, 0.3 * wide) + 0., wrong,
            cover, max(0.8 - cover, 0.), min(depth, 1.), min(depth, 0.3), min(np.hypot(sy - cy, sx - cx) / r, 2.),
            sized * min(ratio, 2.5), sized * min(max(ratio - 1.5, 0.), 1.), sized * max(0.5 - ratio, 0.),
            sized * min(max(inset, -0.6), -0.3), sized * min(max(inset, -0.1), 0.25), sized * min(max(inset, 1.15), 1.45), sized * min(max(inset, 1.45), 2.5),
            (1 - sized) * np.log(r * step), (1 - sized) * min(depth, 1.),
            4 / (r * step + 1), np.log(min(r * step, 64.0)), np.log(r), np.sqrt(concavity + 0.005), np.log(length * length / (4 * np.pi * size) + 1e-3),
            np.log(max((yy + xx) / 2 / np.sqrt(det), 1.0)), np.log(abs(bending) / POINTS + 0.01), np.log(min(unelliptic / POINTS, 1.0) + 0.02), np.log(corner / POINTS + 0.005),
            1 - used / POINTS, off / POINTS,
            sign * (m[2] - mean) / mt, sign * (m[1] - m[0]) / mt, sign * (m[4] - m[3]) / mt, sign * (m[5] - m[4]) / mt, sign * (m[3] - m[1]) / mt, mt / (mt + 4 * spread),
            edge / (edge_mean + 0.02), sign * (m[0] - mean) / mt, edge / (edge + 2.0 * inner_gradient), 1.0 * (kinds[c] == 2), 1.0 * (kinds[c] == 1), 1.0 * again, mean + 0., outside + 0.,
            _share(p, out3, in3, rows[AHEAD3], rows[BEHIND3]) + 0., abs(m[3] - m[1]) / (edge_mean + _gap(p, ahead, behind)), _share(p, in1, in3, in3, rows[NEXT_IN]) + 0., _share(p, out5, out3, out3, rows[NEXT_OUT]) + 0., ridge + 0., np.log(lag * lag + 0.02), steady + 0.,
        )
        for k in range(COUNT - 20):
            out[c, 20 + k] = rest[k]
    return out
