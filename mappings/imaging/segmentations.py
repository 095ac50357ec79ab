"""DICOM SEG. Its frames are placed by their positions, so it may lie on any grid."""

from pathlib import Path

import highdicom
import numpy as np
import SimpleITK as sitk  # noqa: N813
from pydicom import Dataset, dcmread

from mappings.imaging.dicom import reading
from mappings.imaging.errors import ImageError
from mappings.imaging.volumes import box_of, check_size
from mappings.tables.errors import shown

MOST_VOLUME_CHANGE = 0.25


def read_header(path: Path) -> Dataset:
    with reading("mask"):
        header = dcmread(path, stop_before_pixels=True)
        if header.get("Modality") != "SEG":
            raise ImageError("the mask is DICOM, but not a segmentation (SEG)")
        return header


def drawn_on(header: Dataset) -> tuple[str, ...]:
    """The UIDs of the series that it refers to."""
    with reading("mask"):
        return tuple(it.SeriesInstanceUID for it in header.get("ReferencedSeriesSequence", ()))


def read_segment(
    path: Path, number: int | None, ct: sitk.Image, slices: tuple[Dataset, ...]
) -> tuple[sitk.Image, tuple[str, ...]]:
    """One segment on the CT's grid, and notes. `slices` are the CT's headers, if it is DICOM."""
    header = read_header(path)
    with reading("mask"):
        notes = _check_source(header, slices) if slices else ()
        check_size((header.Rows, header.Columns, int(header.NumberOfFrames)), "mask")
        segment = _segment(path, _choose(header, number))
    mask = sitk.Resample(segment, ct, interpolator=sitk.sitkNearestNeighbor)
    indices = np.argwhere(sitk.GetArrayViewFromImage(segment))
    spots = np.array([_index_in(ct, segment, it) for it in _corners(indices)])
    if (spots < -0.5).any() or (spots > np.array(ct.GetSize()) - 0.5).any():
        raise ImageError("the mask reaches outside the CT: mismatched geometry, or missing slices")
    before = len(indices) * np.prod(segment.GetSpacing())
    after = np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * np.prod(ct.GetSpacing())
    if abs(after / before - 1) > MOST_VOLUME_CHANGE:
        raise ImageError(
            f"mismatched geometry: the mask's {before:.0f} mm³ are {after:.0f} on the CT's grid"
        )
    if abs(after / before - 1) > 1e-3 or np.abs(spots - np.rint(spots)).max() > 0.05:
        notes += ("The SEG lies on another grid, and was resampled to the CT's.",)
    return mask, notes


def _check_source(header: Dataset, slices: tuple[Dataset, ...]) -> tuple[str, ...]:
    ct = slices[0]
    if header.get("PatientID") != ct.get("PatientID"):
        raise ImageError("the mask and the CT are of different patients")
    if header.FrameOfReferenceUID != ct.FrameOfReferenceUID:
        raise ImageError("mismatched geometry: the mask has another frame of reference than the CT")
    if ct.SeriesInstanceUID not in drawn_on(header):
        return ("The SEG was drawn on another series of the same frame of reference.",)
    return ()


def _choose(header: Dataset, number: int | None) -> int:
    labels = {int(it.SegmentNumber): it.get("SegmentLabel", "") for it in header.SegmentSequence}
    labels.pop(0, None)  # a label map's background
    if number is None and len(labels) == 1:
        return labels.popitem()[0]
    if number is not None and number in labels:
        return number
    listed = ", ".join(f"{it} ({shown(label)})" for it, label in labels.items())
    cause = "several segments" if number is None else f"no segment {number}"
    raise ImageError(f"the mask has {cause}. Give `segment` as one of: {listed}")


def _segment(path: Path, number: int) -> sitk.Image:
    """On its own grid, cut down to itself. Of a fractional one, the voxels of a half or more."""
    volume = highdicom.seg.segread(path).get_volume(segment_numbers=[number])
    voxels = volume.array[..., 0] >= 0.5
    if not voxels.any():
        raise ImageError("the mask is empty")
    image = sitk.GetImageFromArray(voxels.astype(np.uint8))
    image.SetOrigin(volume.position)
    image.SetSpacing(volume.spacing[::-1])
    image.SetDirection(volume.direction[:, ::-1].ravel().tolist())
    return image[box_of(voxels)[::-1]]


def _corners(indices: np.ndarray) -> np.ndarray:
    """The outermost voxels along each axis."""
    return indices[[*indices.argmin(axis=0), *indices.argmax(axis=0)]]


def _index_in(ct: sitk.Image, segment: sitk.Image, index: np.ndarray) -> list[float]:
    point = segment.TransformIndexToPhysicalPoint(index[::-1].tolist())
    return list(ct.TransformPhysicalPointToContinuousIndex(point))
