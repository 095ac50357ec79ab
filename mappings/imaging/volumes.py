"""NIfTI and NRRD files, and the one form that every CT takes before it is measured."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from numpy.typing import NDArray

from mappings.imaging.errors import ImageError

Voxels = NDArray[np.bool_]  # indexed by slice, row and column
Box = tuple[slice, ...]

FORMATS = {".nii": "Nifti", ".nii.gz": "Nifti", ".nrrd": "Nrrd", ".nhdr": "Nrrd"}
MOST_VOXELS = 1024 * 1024 * 600
# With two, ITK's B-spline reads outside the image and returns noise without an error.
FEWEST_SLICES = 3
VOXEL_MM = (0.05, 10.5)
AIR_AND_LUNG_HU = (-1100, -400)


def format_of(path: Path) -> str | None:
    """None for what can only be DICOM, whose files are named in any way."""
    name = path.name.lower()
    return next((kind for end, kind in FORMATS.items() if name.endswith(end)), None)


def read_volume(path: Path, what: str) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(f"{format_of(path)}ImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
            raise ImageError(f"the {what} is not one 3D volume: it is 2D, 4D, layered or in colour")
        check_size(reader.GetSize(), what)
        if format_of(path) == "Nifti":
            _check_nifti(path, reader, what)
        return reader.Execute()
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile):
        raise ImageError(f"the {what} is damaged, or is not in the format of its name") from None


def _check_nifti(path: Path, reader: sitk.ImageFileReader, what: str) -> None:
    """ITK fills a file that was cut short with zeros, and guesses an orientation."""
    header = reader.GetMetaData
    if header("qform_code") == header("sform_code") == "0":
        raise ImageError(f"the {what} has no orientation: its qform and sform are both unset")
    needed = float(header("vox_offset")) + math.prod(reader.GetSize()) * int(header("bitpix")) / 8
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if file.seek(0, 2) < needed:
            raise EOFError


def check_size(size: tuple[int, ...], what: str) -> None:
    if math.prod(size) > MOST_VOXELS:
        raise ImageError(f"the {what} has more than {MOST_VOXELS:,} voxels")


def upright(image: sitk.Image) -> sitk.Image:
    """The same voxels, with columns running left, rows back and slices towards the head."""
    return image if orientation_of(image) == "LPS" else sitk.DICOMOrient(image, "LPS")


def orientation_of(image: sitk.Image) -> str:
    """Where each axis runs, such as "LPS"."""
    return str(sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(image.GetDirection()))


def as_ct(image: sitk.Image) -> sitk.Image:
    """Upright, in whole HU.

    PyRadiomics resamples in the image's own number type, so without this the same scan would give
    other features in another file format.
    """
    if min(image.GetSize()) < FEWEST_SLICES:
        raise ImageError(
            f"the CT is too thin to resample: it has {min(image.GetSize())} slices, "
            f"and needs {FEWEST_SLICES}"
        )
    if not all(VOXEL_MM[0] <= it <= VOXEL_MM[1] for it in image.GetSpacing()):
        raise ImageError(f"the CT's voxels of {shown(image.GetSpacing())} mm are not a CT's")
    axes = np.reshape(image.GetDirection(), (3, 3))
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3):
        raise ImageError("the CT is sheared, as by gantry tilt")
    _check_hounsfield(sitk.GetArrayViewFromImage(image)[:, ::2, ::2])
    if image.GetPixelID() in (sitk.sitkFloat32, sitk.sitkFloat64):
        image = sitk.Round(image)
    if image.GetPixelID() != sitk.sitkInt16:
        image = sitk.Clamp(image, sitk.sitkInt16)
    return upright(image)


def _check_hounsfield(values: NDArray[np.float64]) -> None:
    low, high = float(values.min()), float(values.max())
    if not math.isfinite(low + high):
        raise ImageError("the CT's values are not HU: some are not numbers")
    if np.mean((values > AIR_AND_LUNG_HU[0]) & (values < AIR_AND_LUNG_HU[1])) < 0.005:
        raise ImageError(
            f"the CT's values are not HU: they run from {low:g} to {high:g}, with no lung or air "
            "among them. Is it normalised, not rescaled, or the mask?"
        )


def box_of(voxels: Voxels) -> Box:
    """The smallest box around some voxels."""
    plane = np.asarray(voxels.any(axis=0))
    spans = map(np.flatnonzero, (voxels.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0)))
    return tuple(slice(int(it[0]), int(it[-1]) + 1) for it in spans)


def shown(numbers: tuple[float, ...]) -> str:
    return " × ".join(f"{it:.5g}" for it in numbers)
