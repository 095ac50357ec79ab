"""A nodule's mask on its CT's grid, and the checks that it must pass."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from numpy.typing import NDArray
from scipy import ndimage

from mappings.imaging.errors import ImageError
from mappings.imaging.measurement import Point
from mappings.imaging.pieces import largest_piece
from mappings.imaging.scans import Scan
from mappings.imaging.volumes import Box, Voxels, box_of, format_of, read_volume, shown, upright

SLACK_VOXELS = 0.05  # NIfTI holds its geometry in single precision
MOST_EXTENT_MM = 150
# Outlines often have specks beside them. Anything larger or further may be a second nodule.
MOST_SPECK_SHARE, MOST_SPECK_MM = 0.1, 15
NODULE_HU = (-950, 3100)


@dataclass(frozen=True)
class Nodule:
    """`mask` covers the whole CT. `voxels` and `hounsfield` cover only `box`."""

    mask: sitk.Image
    box: Box
    voxels: Voxels
    hounsfield: NDArray[np.int16]
    notes: tuple[str, ...]

    @property
    def voxel_mm(self) -> tuple[float, ...]:
        """In the order of the arrays' axes."""
        return tuple(self.mask.GetSpacing()[::-1])

    @property
    def centre(self) -> Point:
        index = np.argwhere(self.voxels).mean(axis=0) + [it.start for it in self.box]
        x, y, z = self.mask.TransformContinuousIndexToPhysicalPoint(index[::-1].tolist())
        return x, y, z


def drawn_on(path: Path) -> tuple[str, ...]:
    """The series that a DICOM SEG refers to."""
    if format_of(path):
        return ()
    from mappings.imaging import segmentations  # highdicom takes a second to import

    return segmentations.drawn_on(segmentations.read_header(path))


def read_nodule(path: Path, segment: int | None, scan: Scan) -> Nodule:
    notes: tuple[str, ...] = ()
    if format_of(path):
        mask = _on_grid(_label(upright(read_volume(path, "mask")), segment), scan.image)
    else:
        from mappings.imaging.segmentations import read_segment

        mask, notes = read_segment(path, segment, scan.image, scan.headers)
    everywhere = sitk.GetArrayViewFromImage(mask).view(np.bool_)
    box = box_of(everywhere)
    voxels, hounsfield = everywhere[box].copy(), sitk.GetArrayViewFromImage(scan.image)[box].copy()
    notes += _check_shape(voxels, mask.GetSpacing()[::-1])
    median = np.median(hounsfield[voxels])
    if not NODULE_HU[0] <= median <= NODULE_HU[1]:
        raise ImageError(
            f"the CT's values are not HU, or the mask lies on no nodule: its median is {median:g}"
        )
    if any(
        it.start == 0 or it.stop == size for it, size in zip(box, everywhere.shape, strict=True)
    ):
        notes += ("The mask touches the edge of the scan, so the nodule may be cut off.",)
    return Nodule(mask, box, voxels, hounsfield, notes)


def _label(image: sitk.Image, segment: int | None) -> sitk.Image:
    values = sitk.GetArrayViewFromImage(image)
    labels = np.unique(values[values != 0])
    if not labels.size:
        raise ImageError("the mask is empty")
    if not (np.isfinite(labels).all() and labels[0] > 0 and (labels == np.rint(labels)).all()):
        raise ImageError("the mask's values are not labels: some are negative, or fractions")
    is_clear = labels.size == 1 if segment is None else segment in labels
    if not is_clear:
        listed = ", ".join(f"{it:g}" for it in labels[:20])
        cause = "several labels" if segment is None else f"no label {segment}"
        raise ImageError(f"the mask has {cause}. Give `segment` as one of: {listed}")
    return image == float(labels[0] if segment is None else segment)


def _on_grid(mask: sitk.Image, ct: sitk.Image) -> sitk.Image:
    """These formats cannot say which scan they belong to, so only an equal grid is trusted."""
    if mask.GetSize() != ct.GetSize():
        raise ImageError(
            f"mismatched geometry: the mask has {shown(mask.GetSize())} voxels "
            f"and the CT {shown(ct.GetSize())}"
        )
    for corner in product(*((0, size - 1) for size in ct.GetSize())):
        point = mask.TransformIndexToPhysicalPoint(corner)
        index = ct.TransformPhysicalPointToContinuousIndex(point)
        if not np.allclose(index, corner, rtol=0, atol=SLACK_VOXELS):
            raise ImageError(
                "mismatched geometry: the mask's origin, spacing or direction is not the CT's"
            )
    mask.CopyInformation(ct)
    return mask


def _check_shape(voxels: Voxels, voxel_mm: tuple[float, ...]) -> tuple[str, ...]:
    extent_mm = max(np.multiply(voxels.shape, voxel_mm))
    if extent_mm > MOST_EXTENT_MM:
        raise ImageError(f"the mask spans {extent_mm:.0f} mm: it is not of one nodule")
    # PyRadiomics would leave that axis as it is, and so measure with other settings.
    if min(voxels.shape) == 1:
        raise ImageError("the mask is too thin to resample: it lies in one slice, row or column")
    main = largest_piece(voxels)
    specks = voxels & ~main
    if not specks.any():
        return ()
    is_large = specks.sum() > MOST_SPECK_SHARE * voxels.sum()
    if is_large or ndimage.distance_transform_edt(~main, voxel_mm)[specks].max() > MOST_SPECK_MM:
        raise ImageError("the mask is in separate pieces: give each nodule its own label")
    return ("The mask has detached specks. The axes leave them out; volume and features do not.",)
