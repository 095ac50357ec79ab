"""Lung volume, the carina and the distances, on a chest whose geometry is known."""

import math

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from matplotlib.image import imread

from cds_service.cohort.phantoms import shapes
from tests.mappings.imaging.scans import array, like, measured, phantom, refusal

GRID = shapes.Grid((120, 90, 100), (2.5, 2.5, 2.5))
LESION = shapes.Lesion(diameter_mm=14, centre=(-70, 20, 60))
CT, MASK = phantom(GRID, LESION, shapes.chest(GRID))
LITRES = 2 * 4 / 3 * np.pi * math.prod(shapes.LUNG_RADII_MM) / 1e6


@pytest.mark.parametrize("stored", ["LPS", "RAI"])
def test_the_geospatial_distances(tmp_path, stored):
    result = measured(tmp_path, sitk.DICOMOrient(CT, stored), MASK)

    radial = math.dist(LESION.centre, shapes.CARINA)
    assert result.place["lung_volume_l"] == pytest.approx(LITRES, rel=0.03)
    assert result.side == "right"
    assert result.place == pytest.approx(
        {
            "lung_volume_l": LITRES,
            "carina_left_mm": -70,
            "carina_posterior_mm": 20,
            "carina_height_mm": 30,
            "carina_radial_mm": radial,
            "scaled_height": 30 / LITRES ** (1 / 3),
            "scaled_radial": radial / LITRES ** (1 / 3),
        },
        abs=2.5,
    )


def test_an_open_oesophagus_and_a_hollow_table_mislead_nothing(tmp_path):
    (x, y, z), values = GRID.axes, array(CT)
    values[(x**2 + (y - 22) ** 2 < 7**2) & (z > -60)] = shapes.AIR_HU
    values = np.pad(values, ((0, 0), (0, 16), (0, 0)), constant_values=shapes.AIR_HU)
    values[:, 92:104, 10:110] = 200
    values[:, 93:103, 11:109] = -950
    mask = sitk.ConstantPad(MASK, (0, 0, 0), (0, 16, 0))

    result = measured(tmp_path, like(mask, values), mask)

    assert result.carina == pytest.approx(shapes.CARINA, abs=2.5)
    assert result.place["lung_volume_l"] == pytest.approx(LITRES, rel=0.03)


@pytest.mark.parametrize("part", [np.s_[:, :, 25:], np.s_[:, :, :82], np.s_[:100], np.s_[:, 24:]])
def test_lungs_that_are_cut_off_have_no_volume(tmp_path, part):
    result = measured(tmp_path, CT[part], MASK[part], carina=shapes.CARINA)

    assert result.place["carina_height_mm"] == pytest.approx(30, abs=0.5)
    assert not {"lung_volume_l", "scaled_height", "scaled_radial"} & result.place.keys()
    assert "both lungs whole" in result.notes[-1]


def test_without_a_trachea_there_is_no_guess(tmp_path):
    values = array(CT)
    values[:, :, 53:67][values[:, :, 53:67] < 0] = shapes.TISSUE_HU

    result = measured(tmp_path, like(CT, values), MASK)

    assert (list(result.place), result.carina) == (["lung_volume_l"], None)
    assert "give it as a point" in result.notes[-1]


@pytest.mark.parametrize("point", [(0, 0, -30), (0, 0, 900), (-70, 0, 0)])
def test_a_point_that_is_no_carina(tmp_path, point):
    assert "at no central airway" in refusal(tmp_path, CT, MASK, carina=point)


def test_masks_of_other_things(tmp_path):
    x, y, z = GRID.axes
    in_the_wall = like(CT, x**2 + (y - 85) ** 2 + z**2 < 36)

    assert "outside the lungs" in refusal(tmp_path, CT, in_the_wall)
    assert "not of one nodule" in refusal(tmp_path, CT, like(CT, abs(array(CT) + 850) < 50))


def test_the_picture_shows_a_right_upper_nodule_at_the_upper_left(tmp_path):
    measured(tmp_path, CT, MASK, picture=str(tmp_path / "picture.png"))

    picture = imread(tmp_path / "picture.png")
    height, width, _ = picture.shape
    coronal = picture[height * 4 // 7 :, width // 3 : 2 * width // 3, :3]
    nodule, carina = (
        np.argwhere(abs(coronal - colour).max(axis=2) < 0.2).mean(axis=0)
        for colour in ((1, 0.83, 0), (1, 0.23, 0.19))
    )
    assert (carina - nodule > 20).all()
