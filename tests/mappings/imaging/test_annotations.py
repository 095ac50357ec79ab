"""What SEG and TID 1500 objects say of lung nodules."""

import pytest
from highdicom.sr import CodedConcept
from msgspec.structs import replace
from pydicom import dcmread
from pydicom.sr.codedict import codes

from cds_service.cohort.phantoms import dicom
from mappings.imaging.annotations import groups_of, newest, segments_of
from mappings.imaging.errors import ImageError
from mappings.imaging.studies import Study, measured_observation, reported_observation
from tests.mappings.imaging.scans import DAY, array, measured, phantom, slices_of

CT, MASK = phantom()
SLICES = slices_of(CT)
STUDY = Study("s", "p", SLICES[0].StudyInstanceUID, DAY)


def seg():
    return dicom.segmentation(SLICES, array(MASK))


def sizes(observation):
    return [
        it["valueQuantity"]["value"] for it in observation["component"] if "valueQuantity" in it
    ]


@pytest.mark.data
def test_of_highdicoms_example_only_the_lung_nodule_is_taken(shared_data, validate_fhir):
    groups = list(groups_of([dcmread(shared_data / "imaging/tid1500_example_sr.dcm")]))

    [nodule] = (reported_observation(it, STUDY) for it in groups if it.is_lung_nodule)

    assert (len(groups), sizes(nodule)) == (4, [10])
    validate_fhir(nodule)


def test_old_snomed_codes_and_other_organs():
    lung, thyroid = seg(), seg()
    for it, region in ((lung, ("T-28000", "SRT", "Lung")), (thyroid, codes.SCT.Thyroid[:3])):
        segment = it.SegmentSequence[0]
        segment.SegmentedPropertyTypeCodeSequence = [CodedConcept("M-03010", "SRT", "Nodule")]
        segment.AnatomicRegionSequence = [CodedConcept(*region)]
    lung.SegmentSequence[0].AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [
        CodedConcept.from_code(codes.SCT.Right)
    ]

    [ours], [other] = segments_of(lung), segments_of(thyroid)

    assert (ours.is_nodule, ours.lobes, other.is_nodule) == (True, ("RUL", "RML", "RLL"), False)


def test_software_does_not_overrule_a_radiologist_but_an_amendment_does():
    drawn = seg()
    signed, software = (
        dicom.report(SLICES, drawn, 11),
        dicom.report(SLICES, drawn, 13, is_verified=False),
    )
    amended = dicom.report(SLICES, drawn, 12, previous_versions=[signed])
    amended.ContentDate = "20200101"

    def said(*reports):
        [it] = (reported_observation(it, STUDY) for it in newest(groups_of(list(reports))))
        return it["status"], sizes(it)

    assert said(software) == ("preliminary", [13])
    assert said(signed, software) == ("final", [11])
    assert said(amended, signed, software) == ("final", [12])


def test_groups_of_one_report_that_track_one_nodule_are_joined():
    drawn = seg()
    report, other = dicom.report(SLICES, drawn, 11), dicom.report(SLICES, drawn, 12)
    report.ContentSequence[-1].ContentSequence.append(other.ContentSequence[-1].ContentSequence[0])

    assert [sizes(reported_observation(it, STUDY)) for it in groups_of([report])] == [[11, 12]]


def test_a_measurement_of_another_study_or_side_is_not_written(tmp_path):
    result, more = measured(tmp_path, SLICES, MASK), {"centre": None, "contrast": None}

    with pytest.raises(ImageError, match="another study"):
        measured_observation(result, STUDY._replace(uid="1.2"), "m", **more)
    with pytest.raises(ImageError, match="side"):
        measured_observation(replace(result, side="left"), STUDY, "m", lobes=("RUL",), **more)
