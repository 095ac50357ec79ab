"""The lungs, by threshold: the large pieces of air that the body encloses."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mappings.imaging.pieces import largest_piece
from mappings.imaging.volumes import Voxels

AIR_HU = -500
SMALLEST_SHARE = 0.15  # of the largest piece; gas in the bowel is less
LITRES = (1.0, 12.0)
SMALLEST_SIDE = 0.25  # of both lungs
# The trachea leaves through the top of any scan. A wider opening is a lung that was cut off.
MOST_OPENING_MM2 = 1500


def find_lungs(hounsfield: NDArray[np.int16]) -> tuple[Voxels, Voxels]:
    """The lungs with their airways, and the body."""
    tissue = hounsfield >= AIR_HU
    # The table also encloses air, but is a smaller piece than the body.
    body = np.array([_filled(largest_piece(plane)) for plane in tissue])
    labels, _ = ndimage.label(body & ~tissue)
    counts = np.bincount(labels.ravel())
    counts[0] = 0
    return (counts > SMALLEST_SHARE * counts.max())[labels], body


def _filled(plane: Voxels) -> Voxels:
    labels, _ = ndimage.label(np.pad(~plane, 1, constant_values=True))
    filled: Voxels = labels[1:-1, 1:-1] != labels[0, 0]
    return filled


def whole_litres(lungs: Voxels, body: Voxels, voxel_mm: tuple[float, ...]) -> float | None:
    """None unless the scan holds all of both lungs.

    Where the field of view cuts a lung, its air joins the room's, and that slice loses the lung.
    """
    outside = np.pad(~body, ((1, 1), (0, 0), (0, 0)), constant_values=True)
    openings = (lungs & (outside[2:] | outside[:-2])).sum(axis=(1, 2)) * np.prod(voxel_mm[1:])
    litres = float(lungs.sum() * np.prod(voxel_mm)) / 1e6
    if not LITRES[0] <= litres <= LITRES[1] or openings.max() > MOST_OPENING_MM2:
        return None
    widths = body.sum(axis=(0, 1)).cumsum()
    right = lungs[..., : np.searchsorted(widths, widths[-1] / 2)].sum() / lungs.sum()
    return litres if min(right, 1 - right) >= SMALLEST_SIDE else None
