"""Morphology on 64 x 64 masks stored as one 64-bit word a row, at about a microsecond an operation."""

import numpy as np

from ...jit import int64, kernel

SIDE = 64
ONE = np.uint64(1)
_ENDS = np.uint64(1 | 1 << 63)


@kernel
def box(bounds: np.ndarray) -> np.ndarray:
    """The cells whose centres lie between a top, left, bottom and right."""
    rows, word = np.zeros(SIDE, np.uint64), np.uint64(0)
    for x in range(SIDE):
        word |= np.uint64(bounds[1] <= x <= bounds[3]) << np.uint64(x)
    for y in range(SIDE):
        if bounds[0] <= y <= bounds[2]:
            rows[y] = word
    return rows


@kernel
def inside(contour: np.ndarray) -> np.ndarray:
    """The cells whose centres a contour encloses."""
    rows = np.zeros(SIDE, np.uint64)
    for i in range(len(contour)):
        y0, y1, x0, x1 = contour[i - 1, 0], contour[i, 0], contour[i - 1, 1], contour[i, 1]
        for row in range(max(int(np.ceil(min(y0, y1))), 0), min(int(np.ceil(max(y0, y1))), SIDE)):
            column = int(np.ceil(x0 + (row - y0) / (y1 - y0) * (x1 - x0)))
            rows[row] ^= ~np.uint64(0) << np.uint64(min(max(column, 0), SIDE - 1))
    return rows


@kernel
def ones(word: np.uint64) -> int:
    """The number of set bits. The compiler turns this into one instruction."""
    word = word - ((word >> ONE) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def count(rows: np.ndarray) -> int:
    total = 0
    for y in range(SIDE):
        total += ones(rows[y])
    return total


@kernel
def difference(a: np.ndarray, b: np.ndarray) -> int:
    total = 0
    for y in range(SIDE):
        total += ones(a[y] ^ b[y])
    return total


@kernel
def both(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = np.empty(SIDE, np.uint64)
    for y in range(SIDE):
        out[y] = a[y] & b[y]
    return out


@kernel
def inverse(rows: np.ndarray) -> np.ndarray:
    out = np.empty(SIDE, np.uint64)
    for y in range(SIDE):
        out[y] = ~rows[y]
    return out


@kernel
def dilate(rows: np.ndarray, turn: int) -> np.ndarray:
    """Grow by a cell. Successive turns use a cross or a square, which add up to an octagon."""
    out = np.empty(SIDE, np.uint64)
    for y in range(SIDE):
        beside = rows[max(y - 1, 0)] | rows[min(y + 1, SIDE - 1)]
        wide = rows[y] | beside if turn % 2 else rows[y]
        out[y] = beside | wide | (wide << ONE) | (wide >> ONE)
    return out


@kernel
def erode(rows: np.ndarray, turn: int) -> np.ndarray:
    return inverse(dilate(inverse(rows), turn))


@kernel
def reaches_edge(rows: np.ndarray) -> bool:
    sides = np.uint64(0)
    for y in range(SIDE):
        sides |= rows[y]
    return (rows[0] | rows[SIDE - 1] | (sides & _ENDS)) != 0


@kernel
def flood(mask: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The components of `mask` that `start` touches."""
    out = np.zeros(SIDE, np.uint64)
    sweep, changed = 0, True
    while changed or sweep < 2:
        changed, last = False, np.uint64(0)
        for i in range(SIDE):
            y = SIDE - 1 - i if sweep % 2 else i
            new = (start[y] | last) & mask[y] & ~out[y]
            if new:
                left = right = mask[y]
                for power in range(6):  # spread along the row in doubling strides
                    shift = ONE << np.uint64(power)
                    new |= (left & (new << shift)) | (right & (new >> shift))
                    left, right = left & (left << shift), right & (right >> shift)
                out[y] |= new
                changed = True
            last = out[y]
        sweep += 1
    return out


@kernel
def has(rows: np.ndarray, y: int, x: int) -> bool:
    return (rows[y] >> np.uint64(x)) & ONE != 0


@kernel
def piece_near(mask: np.ndarray, y: float, x: float, reach: float) -> np.ndarray:
    """The component of `mask` nearest to (y, x), if it is within `reach`."""
    start, best, row, column = np.zeros(SIDE, np.uint64), reach * reach, -1, 0
    if has(mask, int(y + 0.5), int(x + 0.5)):
        row, column = int(y + 0.5), int(x + 0.5)
    else:
        for i in range(max(int(y - reach), 0), min(int(y + reach) + 2, SIDE)):
            if mask[i]:
                for j in range(max(int(x - reach), 0), min(int(x + reach) + 2, SIDE)):
                    if has(mask, i, j) and (i - y) ** 2 + (j - x) ** 2 < best:
                        best, row, column = (i - y) ** 2 + (j - x) ** 2, i, j
    if row < 0:
        return start
    start[row] = ONE << np.uint64(column)
    return flood(mask, start)


@kernel
def boundary(rows: np.ndarray) -> np.ndarray:
    """The outer contour of the first component of a mask that is not empty and keeps off the edge."""
    first_y = first_x = int64(0)
    while not rows[first_y]:
        first_y += 1
    while not has(rows, first_y, first_x):
        first_x += 1
    points = np.empty((2 * SIDE * SIDE, 2))
    n, y, x, dy, dx = 0, first_y, first_x, 0, -1
    while n == 0 or y != first_y or x != first_x or dx != -1:
        points[n, 0], points[n, 1] = y + dy / 2, x + dx / 2
        n += 1
        if not has(rows, y - dx, x + dy):
            dy, dx = -dx, dy
        elif has(rows, y - dx + dy, x + dy + dx):
            y, x, dy, dx = y - dx + dy, x + dy + dx, dx, -dy
        else:
            y, x = y - dx, x + dy
    return points[:n]
