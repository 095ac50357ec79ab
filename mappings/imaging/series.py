"""A DICOM CT series as one volume. Slices are ordered by position, never by name or number."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk  # noqa: N813
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.utils import iter_pixels

from mappings.imaging.dicom import frame_part
from mappings.imaging.errors import ImageError
from mappings.imaging.volumes import check_size

# How far a slice may lie from its place on an even grid, as a part of the step. Scanners round.
SLACK = 0.05
MOST_TILT_DEGREES = 0.1


class _Slice(NamedTuple):
    position: list[float]
    orientation: list[float]
    pixel_mm: list[float]
    thickness_mm: float


def read_series(headers: list[Dataset]) -> sitk.Image:
    """Each slice is rescaled by its own slope and intercept."""
    slices = [_slice(it, frame) for it in headers for frame in range(_frames(it))]
    first, shape = slices[0], (headers[0].Rows, headers[0].Columns)
    check_size((*shape, len(slices)), "CT")
    grids = np.array([it.orientation + it.pixel_mm for it in slices])
    if np.ptp(grids, axis=0).max() > 1e-3 or any((it.Rows, it.Columns) != shape for it in headers):
        raise ImageError("the CT's slices differ in orientation, matrix or pixel size")
    across, down = np.reshape(first.orientation, (2, 3))
    normal = np.cross(across, down)
    positions = np.array([it.position for it in slices])
    order = np.argsort(positions @ normal)
    step_mm = _step_mm(positions[order], normal, first) if len(slices) > 1 else 1.0

    voxels = np.empty((len(slices), *shape), np.int16)
    for place, values in zip(np.argsort(order), _pixels(headers), strict=True):
        voxels[place] = values if values.dtype == np.int16 else np.rint(values).clip(-32768, 32767)
    image = sitk.GetImageFromArray(voxels)
    image.SetOrigin(positions[order[0]].tolist())
    image.SetSpacing([first.pixel_mm[1], first.pixel_mm[0], step_mm])
    image.SetDirection(np.column_stack([across, down, normal]).ravel().tolist())
    return image


def _frames(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def _slice(header: Dataset, frame: int) -> _Slice:
    rescale = frame_part(header, frame, "PixelValueTransformationSequence")
    # Older scanners say "US", for unspecified. Spectral ones also write iodine and other maps.
    is_hounsfield = (rescale.get("RescaleType") or "HU").upper() in ("HU", "US")
    is_rescaled = None not in (rescale.get("RescaleSlope"), rescale.get("RescaleIntercept"))
    if not (is_hounsfield and is_rescaled and header.PhotometricInterpretation == "MONOCHROME2"):
        raise ImageError("the CT's values are not HU: its header gives no rescale to them")
    measures = frame_part(header, frame, "PixelMeasuresSequence")
    position = frame_part(header, frame, "PlanePositionSequence").ImagePositionPatient
    orientation = frame_part(header, frame, "PlaneOrientationSequence").ImageOrientationPatient
    return _Slice(
        [float(it) for it in position],
        [float(it) for it in orientation],
        [float(it) for it in measures.PixelSpacing],
        float(measures.get("SliceThickness") or np.inf),
    )


def _step_mm(positions: NDArray[np.float64], normal: NDArray[np.float64], first: _Slice) -> float:
    heights = (positions - positions[0]) @ normal
    gaps = np.diff(heights)
    if gaps.min() < 0.01:
        raise ImageError("the CT has two slices at one position: its series holds several passes")
    even = np.linspace(0, heights[-1], len(heights))
    if np.abs(heights - even).max() > SLACK * gaps.min():
        steps = gaps / np.median(gaps)
        is_gap = steps.max() > 1.5 and np.allclose(steps, np.rint(steps), atol=2 * SLACK)
        cause = "has missing slices" if is_gap else "has uneven spacing, or missing slices"
        raise ImageError(f"the CT {cause}: they lie {gaps.min():.3g} to {gaps.max():.3g} mm apart")
    sideways = np.linalg.norm(positions - positions[0] - np.outer(heights, normal), axis=1).max()
    tilt = np.degrees(np.arctan2(sideways, heights[-1]))
    if tilt > MOST_TILT_DEGREES and sideways > SLACK * min(first.pixel_mm):
        raise ImageError(f"the CT has a gantry tilt of {tilt:.1f}°, or slices that do not line up")
    if even[1] > 1.5 * first.thickness_mm:
        raise ImageError(
            f"the CT has missing slices: they are {first.thickness_mm:g} mm thick "
            f"and {even[1]:.3g} mm apart"
        )
    return float(even[1])


def _pixels(headers: list[Dataset]) -> Iterator[NDArray[np.float64]]:
    for header in headers:
        if "PerFrameFunctionalGroupsSequence" in header:
            for frame, stored in enumerate(iter_pixels(header.filename)):
                rescale = frame_part(header, frame, "PixelValueTransformationSequence")
                yield stored * float(rescale.RescaleSlope) + float(rescale.RescaleIntercept)
        else:
            # ITK rescales, and decodes the lossless JPEG of most archives, which pydicom cannot.
            image = sitk.ReadImage(str(header.filename), imageIO="GDCMImageIO")
            yield sitk.GetArrayFromImage(image)[0]
