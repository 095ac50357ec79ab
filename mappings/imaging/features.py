"""Radiomic features, by PyRadiomics. `EXTRACTION` names these settings."""

import logging
import math
from functools import cache

import numpy as np
import SimpleITK as sitk  # noqa: N813
from radiomics import featureextractor, imageoperations

from mappings.imaging.errors import ImageError
from mappings.imaging.masks import Nodule
from mappings.imaging.scans import Scan

# LIBRA: 1 mm voxels by B-spline, bins of 25 HU, and otherwise PyRadiomics' defaults.
RESAMPLING = {
    "resampledPixelSpacing": [1.0, 1.0, 1.0],
    "interpolator": "sitkBSpline",
    "padDistance": 5,
}
BIN_HU = 25
# The nomogram's paper counts 1,691 features and does not list its filters. These give 1,688.
FILTERS = {
    "LoG": {"sigma": [1.0, 2.0, 3.0, 4.0, 5.0]},
    **{name: {} for name in ("Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential")},
}
COUNTS = {False: 107, True: 1688}
# PyRadiomics pads by 5 mm and a rounding. A voxel's pull on a cubic B-spline falls to 0.27 with
# each voxel of distance, so 30 voxels further out it is lost in double precision.
PAD_MM, SPLINE_VOXELS = 7, 30

logging.getLogger("radiomics").setLevel(logging.ERROR)


def features_of(scan: Scan, nodule: Nodule, *, filtered: bool = False) -> dict[str, float]:
    # The whole mask fixes the grid. Only the CT around the nodule is worth a spline.
    margins = (math.ceil(PAD_MM / it) + SPLINE_VOXELS for it in nodule.voxel_mm)
    near = [
        slice(max(0, it.start - margin), it.stop + margin)
        for it, margin in zip(nodule.box, margins, strict=True)
    ]
    image, mask = scan.image[near[::-1]], nodule.mask
    # PyRadiomics lays its grid from the first voxel. Converters reverse rows and slices, but keep
    # the columns' direction, which therefore tells the corner at which the scanner began.
    if scan.turned:
        image, mask = sitk.DICOMOrient(image, "RAS"), sitk.DICOMOrient(mask, "RAS")
    try:
        image, mask = imageoperations.resampleImage(image, mask, **RESAMPLING)
        with np.errstate(all="ignore"):
            found = _extractor(filtered).execute(image, mask)
    except ValueError:
        raise ImageError("the mask is too thin to resample: too little is left at 1 mm") from None
    # An eigenvalue can come back as a complex number, with no imaginary part to speak of.
    features = {name: float(np.real(value)) for name, value in found.items()}
    if len(features) != COUNTS[filtered]:
        raise ImageError("the CT is too thin for the filtered features, which need 6 mm")
    if undefined := [name for name, value in features.items() if not math.isfinite(value)]:
        raise ImageError(f"the mask is too small: {undefined[0]} is undefined")
    return features


@cache
def _extractor(filtered: bool) -> featureextractor.RadiomicsFeatureExtractor:
    extractor = featureextractor.RadiomicsFeatureExtractor(binWidth=BIN_HU, additionalInfo=False)
    if filtered:
        extractor.enableImageTypes(**FILTERS)
    return extractor
