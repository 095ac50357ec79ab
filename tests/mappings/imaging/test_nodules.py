"""Sizes against geometry, and the scans and masks that are refused."""

import math

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from cds_service.cohort.phantoms import shapes
from mappings.imaging.sizes import axes_of
from tests.mappings.imaging.scans import array, like, measured, phantom, refusal

CT, MASK = phantom()
HU, INSIDE = array(CT), array(MASK) > 0


@pytest.mark.parametrize("seed", range(25))
def test_the_axes_of_an_ellipsoid(seed):
    random = np.random.default_rng(seed)
    long, angle, pixel_mm = (
        random.uniform(8, 28),
        random.uniform(0, np.pi),
        random.uniform(0.4, 0.8),
    )
    short = long * random.uniform(0.4, 0.75)
    grid = shapes.Grid((80, 80, 45), (pixel_mm, 0.5, 1))
    x, y, z = grid.axes
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)

    # It is longest from head to foot, which an axial diameter must ignore.
    axes = axes_of((u / long) ** 2 + (v / short) ** 2 + (z / 40) ** 2 < 0.25, grid.voxel_mm[::-1])

    assert math.dist(*axes.long) == pytest.approx(long, abs=0.8)
    assert math.dist(*axes.short) == pytest.approx(short, abs=0.8)
    assert np.diff(axes.long, axis=0)[0] @ np.diff(axes.short, axis=0)[0] == pytest.approx(0)


@pytest.mark.parametrize(
    ("composition", "solid_mm"), [("solid", 20), ("part-solid", 10), ("ground-glass", 0)]
)
def test_a_sphere(tmp_path, composition, solid_mm):
    lesion = shapes.Lesion(diameter_mm=20, composition=composition, centre=(3, -2, 1))

    result = measured(tmp_path, *phantom(shapes.CROP, lesion))

    assert result.sizes["measured_volume_mm3"] == pytest.approx(np.pi / 6 * 20**3, rel=0.02)
    assert result.sizes["measured_mean_diameter_mm"] == pytest.approx(20, abs=0.8)
    assert result.sizes["measured_solid_part_mm"] == pytest.approx(solid_mm, abs=0.8)
    assert result.centre == pytest.approx(lesion.centre, abs=0.1)
    assert result.place == {}


@pytest.mark.parametrize(
    "values",
    [
        (HU + 1024).astype(np.uint16),
        np.where(np.arange(44) < 4, -2000, HU + 1024),  # stored values, with padding
        HU - 1024,
        (HU + 1000) / 1400,
        (HU - HU.mean()) / HU.std(),
        np.where(INSIDE, np.nan, HU),
        INSIDE,
    ],
)
def test_values_that_are_not_hounsfield_units(tmp_path, values):
    assert "not HU" in refusal(tmp_path, like(CT, values), MASK)


def changed(method, value):
    mask = sitk.Image(MASK)
    getattr(mask, method)(value)
    return mask


def with_box(*box):
    voxels = INSIDE.copy()
    voxels[box] = True
    return like(CT, voxels)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (MASK * 0, "the mask is empty"),
        (MASK[:, :, 1:], "mismatched geometry"),
        (changed("SetOrigin", np.add(MASK.GetOrigin(), (0, 0, 1.5))), "mismatched geometry"),
        (changed("SetSpacing", (0.76, 0.875, 1.5)), "mismatched geometry"),
        (changed("SetDirection", (-1, 0, 0, 0, 1, 0, 0, 0, 1)), "mismatched geometry"),
        (like(CT, INSIDE * 0.9), "not labels"),
        (like(CT, INSIDE & (np.arange(18) == 10)[:, None, None]), "too thin to resample"),
        (with_box(slice(1, 5), slice(29, 37), slice(1, 9)), "separate pieces"),
        (MASK[:, :, 9], "not one 3D volume"),
        (sitk.Compose(MASK, MASK), "not one 3D volume"),
        ("absent.nii", "no such file"),
        (__file__, "is not DICOM, NIfTI or NRRD"),
    ],
)
def test_a_faulty_mask(tmp_path, mask, cause):
    assert cause in refusal(tmp_path, CT, mask)


def test_a_speck_does_not_lengthen_the_nodule(tmp_path):
    result = measured(tmp_path, CT, with_box(10, 15, 12))

    plain = measured(tmp_path, CT, MASK)
    assert result.sizes["measured_long_axis_mm"] == plain.sizes["measured_long_axis_mm"]
    assert "specks" in result.notes[0]


def test_a_nodule_that_is_cut_off_says_so(tmp_path):
    assert "edge of the scan" in measured(tmp_path, CT[:, :, :11], MASK[:, :, :11]).notes[0]


def test_two_slices(tmp_path):
    assert "too thin to resample" in refusal(tmp_path, CT[:, :, 9:11], MASK[:, :, 9:11])


def test_too_thin_for_the_filters(tmp_path):
    assert "too thin" in refusal(tmp_path, CT[:, :, 9:12], MASK[:, :, 9:12], filtered=True)
