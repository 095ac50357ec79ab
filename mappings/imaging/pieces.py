"""The connected pieces of a set of pixels or voxels."""

import numpy as np
from scipy import ndimage

from mappings.imaging.volumes import Voxels


def largest_piece(voxels: Voxels) -> Voxels:
    """Voxels that share only a corner are connected."""
    labels, count = ndimage.label(voxels, np.ones((3,) * voxels.ndim))
    if count < 2:
        return voxels
    largest: Voxels = labels == np.bincount(labels[voxels]).argmax()
    return largest
