"""The main carina: follow the trachea down, slice by slice, until it splits left and right."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.distance import cdist

from mappings.imaging.volumes import Voxels

# The second is for a trachea that leaks into the lung at the first.
LUMEN_HU = (-800, -900)
TRACHEA_MM2 = (70, 1200)  # it widens as it splits
SHORTEST_TRACHEA_MM = 30
# Each main bronchus has this share of the lumen above. A tracheal bronchus has less.
SMALLEST_BRANCH = 0.15
SHORTEST_BRANCH_MM = 6


class _Split(NamedTuple):
    trachea_mm3: float
    ridge: NDArray[np.float64]


def find_carina(
    hounsfield: NDArray[np.int16], voxel_mm: tuple[float, ...]
) -> NDArray[np.float64] | None:
    """Its slice, row and column in an upright scan: the top of the ridge between the bronchi."""
    for threshold in LUMEN_HU:
        lumens = np.array([_lumens(it < threshold, voxel_mm) for it in hounsfield])
        if splits := list(_splits(lumens, voxel_mm)):
            return max(splits, key=lambda it: it.trachea_mm3).ridge
    return None


def _lumens(air: Voxels, voxel_mm: tuple[float, ...]) -> NDArray[np.int32]:
    """One slice's pieces of air, numbered, without those too large to be an airway."""
    labels, _ = ndimage.label(air)
    is_small = np.bincount(labels.ravel()) * voxel_mm[1] * voxel_mm[2] <= TRACHEA_MM2[1]
    lumens: NDArray[np.int32] = labels * is_small[labels]
    return lumens


def _splits(lumens: NDArray[np.int32], voxel_mm: tuple[float, ...]) -> Iterator[_Split]:
    """Of every tube that starts in the middle third of the scan's width, from the top down."""
    seen = np.zeros(lumens.shape, bool)
    third = lumens.shape[2] // 3
    for top in reversed(range(len(lumens))):
        middle = np.where(seen[top], 0, lumens[top])[:, third:-third]
        areas = np.bincount(middle.ravel()) * voxel_mm[1] * voxel_mm[2]
        for label in np.flatnonzero(areas[1:] >= TRACHEA_MM2[0]) + 1:
            if split := _follow(lumens, top, lumens[top] == label, seen, voxel_mm):
                yield split


def _follow(
    lumens: NDArray[np.int32], top: int, tube: Voxels, seen: Voxels, voxel_mm: tuple[float, ...]
) -> _Split | None:
    count = 0
    for level in reversed(range(top)):
        count += int(tube.sum())
        below = _below(lumens[level], tube)
        if not below:
            break
        is_long = (top - level) * voxel_mm[0] >= SHORTEST_TRACHEA_MM
        if len(below) > 1 and is_long and _are_bronchi(lumens[:level], below, voxel_mm):
            one, other = map(np.argwhere, below[:2])
            gaps = cdist(one * voxel_mm[1:], other * voxel_mm[1:])
            ours, theirs = np.nonzero(gaps <= gaps.min() + voxel_mm[2] / 2)
            ridge = (one[ours] + other[theirs]).mean(axis=0) / 2
            return _Split(count * float(np.prod(voxel_mm)), np.array([level + 0.5, *ridge]))
        tube = below[0]
        seen[level] |= tube
    return None


def _below(labels: NDArray[np.int32], tube: Voxels) -> list[Voxels]:
    """The sizeable lumens of a slice that carry a tube on, largest first."""
    pieces = [labels == it for it in np.unique(labels[tube]) if it]
    return sorted(
        (it for it in pieces if it.sum() >= SMALLEST_BRANCH * tube.sum()), key=lambda it: -it.sum()
    )


def _are_bronchi(
    lumens: NDArray[np.int32], branches: list[Voxels], voxel_mm: tuple[float, ...]
) -> bool:
    """They lie side by side, unlike trachea and oesophagus, and stay apart further down."""
    one, other = branches[:2]
    offset = np.abs(np.argwhere(one).mean(axis=0) - np.argwhere(other).mean(axis=0)) * voxel_mm[1:]
    for labels in lumens[::-1][: round(SHORTEST_BRANCH_MM / voxel_mm[0])]:
        below = _below(labels, one), _below(labels, other)
        if not all(below):
            return bool(offset[1] > offset[0]) and any(below)  # one may open into its lung
        one, other = below[0][0], below[1][0]
        if (one & other).any():
            return False
    return bool(offset[1] > offset[0])
