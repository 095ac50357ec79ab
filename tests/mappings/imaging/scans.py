"""Small synthetic scans, and measuring them from files."""

import datetime as dt

import numpy as np
import SimpleITK as sitk  # noqa: N813

from cds_service.cohort.phantoms import dicom, shapes
from mappings.imaging.measure import measure_all
from mappings.imaging.measurement import Measurement, Refusal, Request

# No two axes are alike and the nodule is off centre, so that a swap or a flip shows.
GRID = shapes.Grid((44, 38, 18), (0.75, 0.875, 1.5))
LESION = shapes.Lesion(diameter_mm=11, wildness=0.8, centre=(4, -3, 2))
DAY = dt.date(2026, 1, 5)


def phantom(grid=GRID, lesion=LESION, background=shapes.LUNG_HU):
    ct, depth = shapes.scan(grid, background, lesion, 20, np.random.default_rng(1))
    return ct, shapes.outline(grid, depth)


def array(image):
    return sitk.GetArrayFromImage(image)


def like(image, values):
    made = sitk.GetImageFromArray(values.astype(np.uint8) if values.dtype == bool else values)
    made.CopyInformation(image)
    return made


def slices_of(ct):
    return dicom.ct_slices(ct, "SYNTHETIC-1", DAY)


def saved(thing, folder, name, suffix=".nrrd"):
    """The path of an image, a DICOM object or a list of them."""
    path = folder / name
    if isinstance(thing, sitk.Image):
        path = folder / f"{name}{suffix}"
        sitk.WriteImage(thing, path)
    elif isinstance(thing, list):
        path.mkdir(exist_ok=True)
        for it in thing:  # Random UIDs shuffle the files.
            saved(it, path, it.SOPInstanceUID)
    elif hasattr(thing, "save_as"):
        thing.save_as(path, enforce_file_format=True)
    else:
        return thing
    return path


def attempt(folder, ct, mask, suffix=".nrrd", **more):
    paths = {"ct": saved(ct, folder, "ct", suffix), "mask": saved(mask, folder, "mask", suffix)}
    [result] = measure_all([Request(**{key: str(it) for key, it in paths.items()}, **more)])
    return result


def measured(*arguments, **more):
    result = attempt(*arguments, **more)
    assert isinstance(result, Measurement), result
    return result


def refusal(*arguments, **more):
    result = attempt(*arguments, **more)
    assert isinstance(result, Refusal)
    return result.error
