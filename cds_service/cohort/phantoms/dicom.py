"""A phantom as an archive would hold it: CT slices, a SEG and a TID 1500 report."""

import datetime as dt
from typing import Any

import highdicom
import numpy as np
import SimpleITK as sitk  # noqa: N813
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import CTImageStorage, generate_uid

BORN = dt.date(1958, 3, 14)
RIGHT_UPPER_LOBE = Code("42400003", "SCT", "Upper lobe of right lung")
INTERCEPT = -1024


def ct_slices(image: sitk.Image, patient_id: str, day: dt.date) -> list[Dataset]:
    shared: Any = {
        "SOPClassUID": CTImageStorage, "Modality": "CT", "Manufacturer": "Synthetic",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"], "SeriesDescription": "Synthetic chest",
        "PatientID": patient_id, "PatientName": "Synthetic^Phantom", "PatientSex": "F",
        "PatientBirthDate": f"{BORN:%Y%m%d}", "StudyDate": f"{day:%Y%m%d}", "StudyTime": "090000",
        "StudyID": "1", "AccessionNumber": "", "ReferringPhysicianName": "", "SeriesNumber": 1,
        "StudyInstanceUID": generate_uid(None), "SeriesInstanceUID": generate_uid(None),
        "FrameOfReferenceUID": generate_uid(None), "RescaleSlope": 1, "RescaleIntercept": INTERCEPT,
        "ImageOrientationPatient": _decimals(np.reshape(image.GetDirection(), (3, 3)).T[:2].flat),
        "PixelSpacing": _decimals(image.GetSpacing()[1::-1]),
        "SliceThickness": _decimals(image.GetSpacing())[2],
    }  # fmt: skip
    slices = []
    for number, plane in enumerate(sitk.GetArrayViewFromImage(image)):
        it = Dataset()
        it.update(shared)
        it.InstanceNumber = number + 1
        it.ImagePositionPatient = _decimals(image.TransformIndexToPhysicalPoint((0, 0, number)))
        it.set_pixel_data((plane - INTERCEPT).astype(np.int16), "MONOCHROME2", 16)
        it.file_meta.MediaStorageSOPClassUID = CTImageStorage
        it.preamble = bytes(128)
        slices.append(it)
    return slices


def segmentation(
    slices: list[Dataset], labels: Any, kinds: tuple[Code, ...] = (codes.SCT.Nodule,), **more: Any
) -> Dataset:
    """`labels` numbers the segments, whose types are `kinds`, on the slices or on its own grid."""
    descriptions = [
        highdicom.seg.SegmentDescription(
            number,
            f"{kind.meaning} {number}",
            codes.SCT.MorphologicallyAbnormalStructure,
            kind,
            "MANUAL",
            tracking_uid=generate_uid(None),
            tracking_id=f"{kind.meaning} {number}",
        )
        for number, kind in enumerate(kinds, 1)
    ]
    made: Dataset = highdicom.seg.Segmentation(
        slices,
        labels,
        segment_descriptions=descriptions,
        manufacturer_model_name="Phantom",
        software_versions="1",
        device_serial_number="1",
        **{"segmentation_type": "BINARY"} | _new_series(2) | more,
    )
    return made


def report(slices: list[Dataset], seg: Any, long_axis_mm: float, **more: Any) -> Dataset:
    """A verified report of the first segment, as a nodule of the right upper lobe."""
    segment = seg.SegmentSequence[0]
    source = sr.SourceSeriesForSegmentation(slices[0].SeriesInstanceUID)
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(segment.TrackingUID, segment.TrackingID),
        referenced_segment=sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, 1, source_series=source
        ),
        finding_type=codes.SCT.Nodule,
        finding_sites=[sr.FindingSite(RIGHT_UPPER_LOBE)],
        measurements=[sr.Measurement(codes.SCT.LongAxis, long_axis_mm, codes.UCUM.Millimeter)],
    )
    reader = sr.PersonObserverIdentifyingAttributes("Synthetic^Reader")
    content = sr.MeasurementReport(
        sr.ObservationContext(sr.ObserverContext(codes.DCM.Person, reader)),
        codes.LN.CTUnspecifiedBodyRegion,
        imaging_measurements=[group],
    )
    signed = {"verifying_observer_name": "Synthetic^Reader", "verifying_organization": "Synthetic"}
    made: Dataset = sr.Comprehensive3DSR(
        [*slices, seg],
        content[0],
        **{"is_complete": True, "is_verified": True} | signed | _new_series(3) | more,
    )
    return made


def _new_series(number: int) -> dict[str, Any]:
    uids = {name: generate_uid(None) for name in ("series_instance_uid", "sop_instance_uid")}
    return {**uids, "series_number": number, "instance_number": 1, "manufacturer": "Synthetic"}


def _decimals(numbers: Any) -> list[str]:
    """DICOM allows a decimal 16 characters."""
    return [f"{it:.10g}" for it in numbers]
