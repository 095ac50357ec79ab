"""A nodule in a piece of lung, and a chest. They teach the method, and nothing about cancer."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk  # noqa: N813
from numpy.typing import NDArray
from scipy import ndimage

from mappings.imaging.measurement import Point
from mappings.imaging.volumes import Voxels

AIR_HU, LUNG_HU, GROUND_GLASS_HU, TISSUE_HU = -1000, -850, -550, 40
CARINA: Point = (0.0, 0.0, 30.0)
LUNG_CENTRE_MM, LUNG_RADII_MM = 68, (48, 66, 100)

Field = NDArray[np.float32]


@dataclass(frozen=True)
class Grid:
    """Centred on 0, upright. `size` and `voxel_mm` are in the order x, y, z."""

    size: tuple[int, int, int]
    voxel_mm: tuple[float, float, float]

    @property
    def axes(self) -> list[Field]:
        """x, y and z in mm, shaped to broadcast over slices, rows and columns."""
        lines = [
            (np.arange(n) - (n - 1) / 2) * mm
            for n, mm in zip(self.size, self.voxel_mm, strict=True)
        ]
        return [it.astype(np.float32) for it in np.ix_(*lines[::-1])[::-1]]

    def image(self, values: NDArray[np.generic]) -> sitk.Image:
        image = sitk.GetImageFromArray(values)
        image.SetSpacing(self.voxel_mm)
        image.SetOrigin([float(it.min()) for it in self.axes])
        return image


CROP = Grid((56, 56, 36), (0.8, 0.8, 1.25))
CHEST = Grid((232, 168, 176), (1.25, 1.25, 1.25))


@dataclass(frozen=True, kw_only=True)
class Lesion:
    """`wildness`, from 0 to 1, makes the outline lumpy and the inside uneven."""

    diameter_mm: float
    wildness: float = 0
    composition: str = "solid"
    contrast: bool = False
    centre: Point = (0, 0, 0)


def chest(grid: Grid = CHEST) -> Field:
    """Two ellipsoid lungs in an oval body, and a trachea that forks at CARINA."""
    x, y, z = grid.axes
    values = np.where((x / 140) ** 2 + (y / 100) ** 2 + 0 * z < 1, TISSUE_HU, AIR_HU)
    across, deep, high = LUNG_RADII_MM
    values[((abs(x) - LUNG_CENTRE_MM) / across) ** 2 + (y / deep) ** 2 + (z / high) ** 2 < 1] = (
        LUNG_HU
    )
    # The bronchi leave at 45°, and part where each has moved aside by its own radius.
    radius, fork = 8, CARINA[2] + 8
    aside = np.maximum(fork - z, 0)
    values[((abs(x) - aside) ** 2 + y**2 < radius**2) & (aside < 40)] = AIR_HU
    return values.astype(np.float32)


def scan(
    grid: Grid,
    background: Field | float,
    lesion: Lesion,
    noise_hu: float,
    random: np.random.Generator,
) -> tuple[sitk.Image, Field]:
    """The CT, and each voxel's depth in mm below the nodule's surface."""
    x, y, z = (axis - at for axis, at in zip(grid.axes, lesion.centre, strict=True))
    radius = lesion.diameter_mm / 2
    lumps = _waves(x, y, z, 2.5 / radius, random)
    depth = radius * (1 + 0.16 * lesion.wildness * lumps) - np.sqrt(x**2 + y**2 + z**2)
    solid_from = {"solid": 0, "part-solid": radius / 2, "ground-glass": np.inf}[lesion.composition]
    inside = np.where(depth > solid_from, TISSUE_HU + 40 * lesion.contrast, GROUND_GLASS_HU)
    texture = 70 * lesion.wildness * _waves(x, y, z, 1.2, random)
    values = ndimage.gaussian_filter(np.where(depth > 0, inside + texture, background), 0.5)
    values += noise_hu * random.standard_normal(values.shape, np.float32)
    return grid.image(np.rint(values).astype(np.int16)), depth.astype(np.float32)


def outline(grid: Grid, depth: Field, slack_mm: float = 0) -> sitk.Image:
    """A reader's mask, drawn `slack_mm` outside the surface."""
    inside: Voxels = depth > -slack_mm
    return grid.image(inside.astype(np.uint8))


def _waves(x: Field, y: Field, z: Field, per_mm: float, random: np.random.Generator) -> Field:
    """A smooth field with a variance of about 1."""
    total = np.zeros((), np.float32)
    for a, b, c, phase in random.normal(size=(4, 4)).tolist():
        total = total + np.sin(per_mm * (a * x + b * y + c * z) / 1.7 + 3 * phase)
    waves: Field = total / np.float32(2**0.5)
    return waves
