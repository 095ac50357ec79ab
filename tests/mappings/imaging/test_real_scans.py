"""Against PyRadiomics 3.1.0 on LIDC-IDRI, and the Chest Imaging Platform's lung mask."""

import csv
import tarfile

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from mappings.imaging.carina import find_carina
from mappings.imaging.chest import Chest
from tests.mappings.imaging.scans import array, measured, refusal

pytestmark = pytest.mark.data


@pytest.fixture(scope="module")
def crops(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    with tarfile.open(shared_data / "imaging/lidc_crops.tar.gz") as archive:
        for member in archive:
            if member.isfile():
                file = folder.joinpath(*member.name.split("/")[-2:])
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(archive.extractfile(member).read())
    return folder


def test_every_crop_has_the_reference_features(shared_data, crops):
    with (shared_data / "imaging/lidc_radiomics.csv").open() as file:
        rows = [it for it in csv.DictReader(file) if it["in_crops"] == "1"]
    assert len(rows) == 278
    gaps = []

    for row in rows:
        result = measured(
            crops, *(crops / it / f"{row['nodule']}.nii.gz" for it in ("image", "mask"))
        )

        expected = {name: float(it) for name, it in row.items() if name.startswith("original_")}
        assert result.features == pytest.approx(expected, rel=1e-4, abs=0), row["nodule"]
        long_mm = result.sizes["measured_long_axis_mm"]
        gaps.append(abs(long_mm - expected["original_shape_Maximum2DDiameterSlice"]))
    # PyRadiomics takes the same diameter after resampling to 1 mm.
    assert np.median(gaps) < 0.5


def test_the_two_slice_crop_is_refused(crops):
    folder = crops / "two_slices"

    assert "too thin" in refusal(crops, folder / "image.nii.gz", folder / "mask.nii.gz")


def test_a_whole_chest(shared_data):
    chest = Chest(sitk.ReadImage(shared_data / "imaging/chest_4mm_ct.nrrd"))

    lungs = array(sitk.ReadImage(shared_data / "imaging/chest_4mm_lungs.nrrd")) > 0
    assert chest.litres == pytest.approx(lungs.sum() * np.prod(chest.voxel_mm) / 1e6, rel=0.03)
    assert 2 * (lungs & chest.lungs).sum() / (lungs.sum() + chest.lungs.sum()) > 0.97
    # Model-labelled, from a picture of the scan.
    assert chest.carina == pytest.approx((-2, -139, -157), abs=4.2)


def test_a_mediastinum_has_no_lung_volume_and_a_carina_that_noise_does_not_move(shared_data):
    chest = Chest(sitk.ReadImage(shared_data / "imaging/carina_1p5mm_ct.nii.gz"))
    noise = np.random.default_rng(0).normal(0, 30, chest.hounsfield.shape)

    clean, noisy = (find_carina(chest.hounsfield + it, chest.voxel_mm) for it in (0, noise))

    assert chest.litres is None
    assert np.linalg.norm((clean - noisy) * chest.voxel_mm) < 6
