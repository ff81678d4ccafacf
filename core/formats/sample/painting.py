"""Painting one synthetic frame: sand, rocks, weed and animals, seen through murky water."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from core.boxes import Array, Corners, share_inside

WIDTH, HEIGHT = 640, 480
_TILE = 192  # things are painted on an RGBA tile at this size, then turned and shrunk into the frame
_MIDDLE = _TILE // 2
_ABSORPTION = 1.5, 0.8, 1.0  # red goes first

Colour = tuple[float, float, float]


def paint_frame(rng: Generator, water: Colour, murk: float) -> tuple[Array, list[tuple[str, Corners]]]:
    """RGB pixels, and the class and true box of each animal."""
    frame = _sand(rng)
    for painter, count, sizes in ((_rock, rng.integers(5, 14), (18, 130)), (_weed, rng.integers(0, 4), (60, 130))):
        for _ in range(count):
            _place(frame, painter, rng.uniform(*sizes), rng, [])
    animals: list[tuple[str, Corners]] = []
    for name in rng.choice(list(ANIMALS), rng.integers(2, 9), p=(0.38, 0.27, 0.2, 0.15)).tolist():
        animal, sizes = ANIMALS[name]
        if corners := _place(frame, animal, rng.uniform(*sizes), rng, [box for _, box in animals]):
            animals.append((name, corners))
    return _through_water(frame, rng, water, murk), animals


def _clouds(rng: Generator, cells: int, size: tuple[int, int] = (WIDTH, HEIGHT)) -> Array:
    """Smooth noise of shape (height, width, 1), with about `cells` bumps across."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)[..., None]


def _sand(rng: Generator) -> Array:
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    slope = (y * rng.uniform(0.12, 0.25) + x * rng.uniform(-0.08, 0.08)).astype(np.float32)[..., None]
    ripples = rng.uniform(0, 0.07) * np.sin(slope + 2.5 * _clouds(rng, 8))
    relief = 1 + ripples + sum(depth * _clouds(rng, n) for n, depth in ((5, 0.1), (20, 0.06), (70, 0.06), (240, 0.09)))
    return cv2.merge(
        [relief * tint for tint in (np.array([175, 165, 130]) * rng.uniform(0.75, 1.05)).astype(np.float32)]
    )


def _ink(colour: Colour, shade: float = 1.0) -> tuple[float, ...]:
    return *(channel * shade for channel in colour), 255


def _polar(angles: Array, radii: Array | float, centre: tuple[int, int] = (_MIDDLE, _MIDDLE)) -> Array:
    return np.column_stack([centre[0] + radii * np.cos(angles), centre[1] + radii * np.sin(angles)]).astype(np.int32)


def _speckle(tile: Array, rng: Generator, count: int, radius: int, colour: Colour) -> None:
    solid = np.flatnonzero(tile[..., 3] > 250)
    for place in solid[rng.integers(len(solid), size=count)].tolist():
        cv2.circle(tile, (place % _TILE, place // _TILE), radius, _ink(colour, rng.uniform(0.7, 1.2)), -1, cv2.LINE_AA)


def _rock(tile: Array, rng: Generator) -> None:
    outline = _polar(np.linspace(0, 2 * np.pi, 13)[:-1], rng.uniform(58, 88, 12))
    outline[:, 1] = _MIDDLE + (outline[:, 1] - _MIDDLE) * rng.uniform(0.55, 1)
    shade = rng.uniform(0.55, 1.3)
    cv2.fillPoly(tile, [outline], _ink((125, 122, 105), shade), cv2.LINE_AA)
    _speckle(tile, rng, 25, 5, (105 * shade, 112 * shade, 85 * shade))


def _weed(tile: Array, rng: Generator) -> None:
    along = np.linspace(0, 1, 12)
    for _ in range(9):
        angles = -np.pi / 2 + rng.uniform(-0.5, 0.5) + 0.15 * np.sin(along * 7 + rng.uniform(0, 6))
        blade = _polar(angles, along * rng.uniform(80, 150), (_MIDDLE, 175))
        cv2.polylines(tile, [blade], False, _ink((70, 100, 45), rng.uniform(0.7, 1.3)), 5, cv2.LINE_AA)


def _urchin(tile: Array, rng: Generator) -> None:
    for tip in _polar(rng.uniform(0, 2 * np.pi, 130), rng.uniform(60, 92, 130)).tolist():
        cv2.line(tile, (_MIDDLE, _MIDDLE), tip, _ink((32, 24, 42), rng.uniform(0.4, 1.6)), 3, cv2.LINE_AA)
    cv2.circle(tile, (_MIDDLE, _MIDDLE), 42, _ink((20, 16, 26)), -1, cv2.LINE_AA)


def _cucumber(tile: Array, rng: Generator) -> None:
    bend, girth, shade = rng.uniform(-32, 32), rng.uniform(19, 27), rng.uniform(0.7, 1.25)
    for thickness, light in ((1, 0.7), (0.7, 1), (0.35, 1.25)):
        for t in np.linspace(-1, 1, 30):
            centre = int(_MIDDLE + 70 * t), int(_MIDDLE + bend * (t * t - 0.5))
            radius = int(thickness * girth * (1 - 0.35 * t**4))
            cv2.circle(tile, centre, radius, _ink((105, 72, 48), shade * light), -1, cv2.LINE_AA)
    _speckle(tile, rng, 45, 3, (190, 165, 120))


def _scallop(tile: Array, rng: Generator) -> None:
    hinge, shade = (_MIDDLE, 150), rng.uniform(0.8, 1.05)
    angles = np.linspace(-2.75, -0.39, 40)
    rim = _polar(angles, 72 - 48 * np.sin(angles) ** 3, hinge)
    cv2.rectangle(tile, (_MIDDLE - 30, 132), (_MIDDLE + 30, 158), _ink((205, 175, 155), shade), -1)
    cv2.fillPoly(tile, [np.vstack([rim, hinge]).astype(np.int32)], _ink((240, 205, 180), shade), cv2.LINE_AA)
    for tip in rim[::3].tolist():
        cv2.line(tile, hinge, tip, _ink((165, 115, 95), shade), 3, cv2.LINE_AA)


def _starfish(tile: Array, rng: Generator) -> None:
    colour = (215, 105, 60) if rng.random() < 0.6 else (65, 90, 165)
    radii = np.tile([80, 28], 5) * rng.uniform(0.85, 1.1, 10)
    outline = _polar(np.arange(10) * np.pi / 5 + rng.normal(0, 0.07, 10), radii)
    cv2.fillPoly(tile, [outline], _ink(colour), cv2.LINE_AA)
    cv2.polylines(tile, [outline], True, _ink(colour, 0.8), 9, cv2.LINE_AA)
    _speckle(tile, rng, 40, 2, (230, 170, 120))


Painter = Callable[[Array, Generator], None]
ANIMALS: dict[str, tuple[Painter, tuple[int, int]]] = {
    "sea urchin": (_urchin, (45, 95)),
    "sea cucumber": (_cucumber, (75, 135)),
    "scallop": (_scallop, (55, 95)),
    "starfish": (_starfish, (55, 110)),
}


def _place(frame: Array, painter: Painter, size: float, rng: Generator, taken: list[Corners]) -> Corners | None:
    """Paint one thing with its shadow and return its box, unless it would hide one of `taken`."""
    top = int(rng.uniform(0, HEIGHT - 1.1 * size))
    side = int(size * (0.75 + 0.35 * top / HEIGHT))  # the top of the frame is further away
    left = int(rng.uniform(0, WIDTH - side))
    tile = np.zeros((_TILE, _TILE, 4), np.uint8)
    painter(tile, rng)
    turn = cv2.getRotationMatrix2D((_MIDDLE, _MIDDLE), rng.uniform(0, 360), 1)
    sprite = cv2.resize(cv2.warpAffine(tile, turn, (_TILE, _TILE)), (side, side), interpolation=cv2.INTER_AREA)
    x, y, width, height = cv2.boundingRect((sprite[..., 3] > 60).astype(np.uint8))
    corners = left + x, top + y, left + x + width, top + y + height
    box, others = np.array(corners), np.array(taken).reshape(-1, 4)
    if np.any(np.maximum(share_inside(box, others), share_inside(others, box)) > 0.15):
        return None
    cover = sprite[..., 3:].astype(np.float32) / 255
    shadow = cv2.GaussianBlur(np.roll(cover, side // 20, axis=0), (0, 0), side / 30)[..., None]
    light = np.linspace(1.2, 0.8, side, dtype=np.float32)[:, None, None] + 0.09 * _clouds(rng, 12, (side, side))
    patch = frame[top : top + side, left : left + side]
    patch[:] = patch * (1 - 0.5 * shadow) * (1 - cover) + sprite[..., :3] * light
    return corners


def _through_water(frame: Array, rng: Generator, water: Colour, murk: float) -> Array:
    """A channel at a time, since NumPy is slow to broadcast along an axis of three."""
    distance = murk * (np.linspace(1.5, 0.65, HEIGHT, dtype=np.float32)[:, None] + 0.1 * _clouds(rng, 4)[..., 0])
    specks = 260 * (rng.random((HEIGHT, WIDTH), np.float32) < 3e-4).astype(np.float32)
    grain, channels = 2.5 * _clouds(rng, 400)[..., 0], []
    for channel, absorption, haze in zip(cv2.split(frame), _ABSORPTION, np.array(water, np.float32), strict=True):
        reaching = np.exp(distance * -absorption)
        seen = cv2.GaussianBlur(channel * reaching + haze * (1 - reaching) + specks, (0, 0), 0.6 + murk)
        channels.append(np.clip(seen * _vignette() + grain, 0, 255).astype(np.uint8))
    return cv2.merge(channels)


@cache
def _vignette() -> Array:
    y, x = np.ogrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    return (1.08 - 0.16 * (x * x + y * y)).astype(np.float32)
