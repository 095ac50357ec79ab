"""A nodule's axes, volume and solid part, on the scan's own voxels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from mappings.imaging.masks import Nodule
from mappings.imaging.measurement import SIZES
from mappings.imaging.pieces import largest_piece
from mappings.imaging.volumes import Voxels

# Scholten et al., Eur Radiol 2015;25:488: it finds a solid component with a sensitivity of 90%
# and a specificity of 88% against radiologists.
SOLID_HU = -300
_EDGES = np.array([(-0.5, 0), (0.5, 0), (0, -0.5), (0, 0.5)])

Points = NDArray[np.float64]


class Axes(NamedTuple):
    """The ends of each axis, in mm down and across from the first voxel of `slice`."""

    slice: int
    long: Points
    short: Points


def solid_of(nodule: Nodule) -> Voxels:
    return nodule.voxels & (nodule.hounsfield >= SOLID_HU)


def sizes_of(nodule: Nodule) -> dict[str, float]:
    axes, solid = axes_of(nodule.voxels, nodule.voxel_mm), solid_of(nodule)
    long, short, voxel_mm3 = _length(axes.long), _length(axes.short), np.prod(nodule.voxel_mm)
    solid_mm = _length(axes_of(solid, nodule.voxel_mm).long) if solid.any() else 0
    volume, solid_volume = nodule.voxels.sum() * voxel_mm3, solid.sum() * voxel_mm3
    values = (long, short, (long + short) / 2, volume, solid_mm, solid_volume)
    return {name: round(float(it), 2) for name, it in zip(SIZES, values, strict=True)}


def axes_of(voxels: Voxels, voxel_mm: tuple[float, ...]) -> Axes:
    """The longest axial diameter of the largest piece, and the longest at right angles to it."""
    planes = enumerate(largest_piece(voxels))
    hulls = {number: _hull(plane, voxel_mm[1:]) for number, plane in planes if plane.any()}
    longest = {number: _diameter(hull) for number, hull in hulls.items()}
    # Of slices that tie, the one with most of the nodule.
    best = max(longest, key=lambda it: (round(_length(longest[it]), 3), voxels[it].sum()))
    return Axes(best, longest[best], _crossing(hulls[best], longest[best]))


def _hull(plane: Voxels, pixel_mm: tuple[float, ...]) -> Points:
    """The outline runs through the middle of each outer edge. Corners would add half a pixel."""
    points = (np.argwhere(plane)[:, None] + _EDGES).reshape(-1, 2) * pixel_mm
    hull: Points = points[ConvexHull(points).vertices]
    return hull


def _diameter(hull: Points) -> Points:
    distances = np.linalg.norm(hull[:, None] - hull, axis=2).round(3)
    return hull[list(np.unravel_index(distances.argmax(), distances.shape))]


def _crossing(hull: Points, long: Points) -> Points:
    """The longest chord across `long`. In a convex outline it starts at a vertex."""
    along = (long[1] - long[0]) / _length(long)
    turn = np.array([along, (-along[1], along[0])])
    u, v = turn @ hull.T
    ring = np.roll(np.arange(len(u)), -u.argmin())
    far = u[ring].argmax()
    out, back = ring[: far + 1], np.append(ring[far:], ring[0])[::-1]
    one, other = np.interp(u, u[out], v[out]), np.interp(u, u[back], v[back])
    widest = np.abs(one - other).argmax()
    chord: Points = np.array([(u[widest], one[widest]), (u[widest], other[widest])]) @ turn
    return chord


def _length(ends: Points) -> float:
    return float(np.linalg.norm(ends[1] - ends[0]))
