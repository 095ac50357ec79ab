"""One scan gives one answer, however it is stored; and what cannot be trusted is refused."""

import copy

import highdicom
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import JPEGLSLossless, RLELossless, generate_uid
from radiomics.featureextractor import RadiomicsFeatureExtractor

from cds_service.cohort.phantoms import shapes
from cds_service.cohort.phantoms.dicom import segmentation
from tests.mappings.imaging.scans import array, like, measured, phantom, refusal, saved, slices_of

CT, MASK = phantom()
LIBRA = {"binWidth": 25, "resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkBSpline"}


def pyradiomics(ct, mask, **filters):
    extractor = RadiomicsFeatureExtractor(**LIBRA, additionalInfo=False)
    extractor.enableImageTypes(**filters)
    return {name: float(np.real(it)) for name, it in extractor.execute(ct, mask).items()}


@pytest.fixture(scope="module")
def same(tmp_path_factory):
    features, plain = pyradiomics(CT, MASK), measured(tmp_path_factory.mktemp("plain"), CT, MASK)

    def check(result):
        assert result.features == pytest.approx(features, rel=1e-6)
        assert result.sizes == pytest.approx(plain.sizes, abs=0.011)
        assert result.centre == pytest.approx(plain.centre, abs=1e-3)

    return check


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".nhdr"])
def test_file_formats(tmp_path, same, suffix):
    same(measured(tmp_path, CT, MASK, suffix))


@pytest.mark.parametrize("kind", [np.int32, np.float32, np.float64])
def test_number_types(tmp_path, same, kind):
    same(measured(tmp_path, like(CT, array(CT).astype(kind)), like(CT, array(MASK) * kind(255))))


@pytest.mark.parametrize(
    ("ours", "theirs"), [("LAS", "LAS"), ("LPI", "RAS"), ("PSL", "LPS"), ("LPS", "IRA")]
)
def test_axes_in_another_order_or_direction(tmp_path, same, ours, theirs):
    same(measured(tmp_path, sitk.DICOMOrient(CT, ours), sitk.DICOMOrient(MASK, theirs)))


@pytest.mark.parametrize("stored", ["RAS", "RPS"])
def test_a_prone_scan_keeps_the_scanners_grid(tmp_path, stored):
    result = measured(tmp_path, sitk.DICOMOrient(CT, stored), MASK)

    expected = pyradiomics(sitk.DICOMOrient(CT, "RAS"), sitk.DICOMOrient(MASK, "RAS"))
    assert result.features == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("voxel_mm", [(0.7, 0.7, 1.25), (1, 1, 1)])
def test_cropping_a_large_scan_changes_no_feature(tmp_path, voxel_mm):
    ct, mask = phantom(shapes.Grid((150, 140, 110), voxel_mm))

    result = measured(tmp_path, ct, mask, filtered=True)

    others = {it: {} for it in ("Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential")}
    expected = pyradiomics(ct, mask, LoG={"sigma": [1.0, 2.0, 3.0, 4.0, 5.0]}, **others)
    assert len(expected) == 1688
    assert result.features == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("stored", ["LPS", "LPI", "LIP"])
def test_dicom_with_a_seg(tmp_path, same, stored):
    slices = slices_of(sitk.DICOMOrient(CT, stored))

    result = measured(tmp_path, slices, segmentation(slices, array(sitk.DICOMOrient(MASK, stored))))

    same(result)
    assert not any("SEG" in it for it in result.notes)


def test_dicom_with_a_nifti_mask_and_the_reverse(tmp_path, same):
    slices = slices_of(CT)

    same(measured(tmp_path, slices, sitk.DICOMOrient(MASK, "LAS"), ".nii.gz"))
    same(measured(tmp_path, CT, segmentation(slices, array(MASK)), ".nii.gz"))


def test_each_slice_has_its_own_rescale(tmp_path, same):
    slices = slices_of(CT)
    for number, (it, plane) in enumerate(zip(slices, array(CT), strict=True)):
        it.RescaleSlope, it.RescaleIntercept = 0.5, -1100 - number
        it.set_pixel_data(((plane + 1100 + number) * 2).astype(np.uint16), "MONOCHROME2", 16)

    same(measured(tmp_path, slices, MASK))


@pytest.mark.parametrize("syntax", [RLELossless, JPEGLSLossless])
def test_compressed_slices(tmp_path, same, syntax):
    slices = slices_of(CT)
    for it in slices:
        it.compress(syntax)

    same(measured(tmp_path, slices, MASK))


def test_enhanced_ct_in_one_file(tmp_path, same):
    def group(**sequences):
        made = Dataset()
        for sequence, (source, *names) in sequences.items():
            item = Dataset()
            for name in names:
                item[name] = source.pop(name)
            setattr(made, sequence, [item])
        return made

    slices = slices_of(CT)[::-1]
    pixels, whole = np.array([it.pixel_array for it in slices]), slices[0]
    whole.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence=(it, "ImagePositionPatient")) for it in slices
    ]
    whole.SharedFunctionalGroupsSequence = [
        group(
            PlaneOrientationSequence=(whole, "ImageOrientationPatient"),
            PixelMeasuresSequence=(whole, "PixelSpacing", "SliceThickness"),
            PixelValueTransformationSequence=(whole, "RescaleSlope", "RescaleIntercept"),
        )
    ]
    whole.set_pixel_data(pixels, "MONOCHROME2", 16)

    same(measured(tmp_path, whole, MASK))


def test_a_folder_with_other_series_copies_and_clutter(tmp_path, same):
    slices, other = slices_of(CT), slices_of(CT + 100)
    scout = copy.deepcopy(slices[0])
    scout.ImageType, scout.SOPInstanceUID = ["ORIGINAL", "PRIMARY", "LOCALIZER"], generate_uid()
    seg = segmentation(slices, array(MASK))
    folder = saved([*slices, *other, scout, seg], tmp_path, "ct")
    saved(slices[:2], folder, "copies")
    (folder / "README.txt").write_text("Not an image")
    uid = slices[0].SeriesInstanceUID

    same(measured(tmp_path, folder, seg))
    same(measured(tmp_path, folder, MASK, series=uid))
    assert f"{uid} ('Synthetic chest', 18 images)" in refusal(tmp_path, folder, MASK)
    assert "no such series" in refusal(tmp_path, folder, MASK, series="1.2")


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP", "file"])
def test_several_segments(tmp_path, same, kind):
    slices, labels = slices_of(CT), array(MASK) * 2
    labels[1:4, 2:6, 2:6] = 1
    mask = like(CT, labels)
    if kind != "file":
        mask = segmentation(slices, labels, (codes.SCT.Nodule,) * 2, segmentation_type=kind)

    same(measured(tmp_path, slices, mask, segment=2))
    assert "several" in refusal(tmp_path, slices, mask)
    assert "as one of: 1" in refusal(tmp_path, slices, mask, segment=3)


def on_its_own_grid(slices, mask):
    volume = highdicom.Volume.from_components(
        array(mask),
        spacing=mask.GetSpacing()[::-1],
        position=mask.GetOrigin(),
        direction=np.reshape(mask.GetDirection(), (3, 3))[:, ::-1],
        coordinate_system="PATIENT",
        frame_of_reference_uid=slices[0].FrameOfReferenceUID,
    )
    return segmentation(slices, volume)


def test_a_seg_that_is_cropped_and_turned(tmp_path, same):
    slices = slices_of(CT)
    seg = on_its_own_grid(slices, sitk.DICOMOrient(MASK[8:, 2:, 2:], "SAR"))

    same(measured(tmp_path, slices, seg))


def test_a_seg_on_a_finer_grid(tmp_path, same):
    slices = slices_of(CT)
    seg = on_its_own_grid(slices, sitk.Expand(MASK, [3, 3, 3], sitk.sitkNearestNeighbor))

    result = measured(tmp_path, slices, seg)

    same(result)
    assert "resampled" in result.notes[0]


@pytest.mark.parametrize(
    ("keyword", "cause"),
    [("PatientID", "different patients"), ("FrameOfReferenceUID", "frame of reference")],
)
def test_a_seg_of_another_scan(tmp_path, keyword, cause):
    slices = slices_of(CT)
    seg = segmentation(slices, array(MASK))
    delattr(seg, keyword)  # It shares the element with the slices.
    setattr(seg, keyword, "1.2.3")

    assert cause in refusal(tmp_path, slices, seg)


def test_a_series_that_ends_inside_the_nodule(tmp_path):
    slices = slices_of(CT)

    assert "missing slices" in refusal(tmp_path, slices[:12], segmentation(slices, array(MASK)))


def moved(slices, shift):
    for number, it in enumerate(slices):
        it.ImagePositionPatient = np.add(it.ImagePositionPatient, shift(number)).round(4).tolist()
    return slices


def changed(slices, **attributes):
    slices[3].update(attributes)
    return slices


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda it: it[:1] + it[2:], "has missing slices"),
        (lambda it: it[::2], "has missing slices"),
        (lambda it: moved(it, lambda n: (0, 0, 0.25 * max(0, n - 9))), "uneven spacing"),
        (lambda it: moved(it, lambda n: (0, 0.2645 * n, 0)), "gantry tilt of 10.0°"),
        (lambda it: moved(it, lambda n: (0, 0, 1.5 * (n == 4))), "two slices at one position"),
        (lambda it: it[:2], "too thin to resample"),
        (lambda it: it[:1], "too thin to resample"),
        (lambda it: changed(it, PixelSpacing=[1, 1]), "differ in orientation, matrix or pixel"),
        (lambda it: changed(it, RescaleIntercept=None), "not HU"),
        (lambda it: changed(it, RescaleType="MGML"), "not HU"),
        (lambda it: changed(it, PixelSpacing=None), "damaged"),
        (lambda it: [], "no DICOM CT slices"),
    ],
)
def test_a_faulty_series_is_refused(tmp_path, spoil, cause):
    assert cause in refusal(tmp_path, spoil(slices_of(CT)), MASK)


def test_overlapping_slices_are_as_thick_as_their_header_says(tmp_path):
    slices = slices_of(CT)
    for it in slices:
        it.SliceThickness = 3

    assert measured(tmp_path, slices, MASK).sizes["slice_mm"] == 3
    assert measured(tmp_path, CT, MASK).sizes["slice_mm"] == 1.5


def test_positions_that_the_scanner_rounded(tmp_path, same):
    same(measured(tmp_path, moved(slices_of(CT), lambda n: (0, 0, 0.02 * (n % 17 % 2))), MASK))


def test_a_slice_that_was_cut_short(tmp_path):
    folder = saved(slices_of(CT), tmp_path, "ct")
    file = next(folder.iterdir())
    file.write_bytes(file.read_bytes()[:-500])

    assert "damaged" in refusal(tmp_path, folder, MASK)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize("kept", [0, 100, -500])
def test_a_file_that_was_cut_short(tmp_path, suffix, kept):
    file = saved(CT, tmp_path, "ct", suffix)
    file.write_bytes(file.read_bytes()[:kept])

    assert "damaged" in refusal(tmp_path, file, MASK)


@pytest.mark.parametrize(
    ("agent", "contrast"),
    [
        *[(it, True) for it in ("Iohexol 350", "Iodine, non-ionic")],
        *[(it, False) for it in ("NONE", "Non-contrast", "W/O CONTRAST")],
        *[(it, None) for it in ("", "Oral", "N/A", "unknown", "With and without")],
    ],
)
def test_contrast_is_only_what_the_header_says(tmp_path, agent, contrast):
    slices = slices_of(CT)
    for it in slices:
        it.ContrastBolusAgent = agent

    assert measured(tmp_path, slices, MASK).contrast is contrast
