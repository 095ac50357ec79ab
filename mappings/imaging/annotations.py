"""What a study's SEG and TID 1500 objects say of its lung nodules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import snomed_mapping  # type: ignore[attr-defined]

from mappings.fhir.sites import lobes_of
from mappings.terminology import STANDARD, Coding, Concept

Json = dict[str, Any]

SYSTEMS = {
    "SCT": "http://snomed.info/sct",
    "DCM": "http://dicom.nema.org/resources/ontology/DCM",
    "LN": "http://loinc.org",
    "NCIT": "http://ncicb.nci.nih.gov/xml/owl/EVS/Thesaurus.owl",
    "RADLEX": "http://radlex.org",
    "RADELEMENT": "https://radelement.org",
}
UCUM = "http://unitsofmeasure.org"
_GROUP, _FINDING = codes.DCM.MeasurementGroup.value, codes.DCM.Finding.value
_TRACKING_UID, _DERIVATION = codes.DCM.TrackingUniqueIdentifier.value, codes.DCM.Derivation.value
_SITE = codes.SCT.FindingSite.value


@dataclass(frozen=True)
class Annotation:
    """One segment, or one measurement group. `name` is the same whenever it is fetched.

    `segments` names the segments that a group refers to. `components` are what it states, in FHIR.
    """

    name: str
    header: Dataset
    number: int
    finding: Concept
    sites: tuple[Concept, ...]
    tracking: str | None
    segments: tuple[str, ...] = ()
    components: tuple[Json, ...] = ()

    @property
    def lobes(self) -> tuple[str, ...] | None:
        """None if no site is a lung, and none if the sites contradict each other."""
        return lobes_of(STANDARD, self.sites)

    @property
    def is_nodule(self) -> bool:
        """Coded as a nodule, and in no other organ."""
        meaning = STANDARD.meaning("imaging_observations", self.finding)
        is_elsewhere = bool(self.sites) and self.lobes is None
        return meaning in (("nodule",), ("nodule-of-any-organ",)) and not is_elsewhere

    @property
    def is_lung_nodule(self) -> bool:
        in_lung = STANDARD.meaning("imaging_observations", self.finding) == ("nodule",)
        return self.is_nodule and (in_lung or self.lobes is not None)

    @property
    def is_verified(self) -> bool:
        return bool(self.header.get("VerificationFlag") == "VERIFIED")


def segments_of(seg: Dataset) -> Iterator[Annotation]:
    """A Tracking UID that two of its segments share tells neither apart, and is dropped."""
    uids = [str(it.get("TrackingUID") or "") for it in seg.SegmentSequence]
    for it, uid in zip(seg.SegmentSequence, uids, strict=True):
        regions = it.get("AnatomicRegionSequence", ())
        sides = [
            side for region in regions for side in region.get("AnatomicRegionModifierSequence", ())
        ]
        yield Annotation(
            f"{seg.SOPInstanceUID}/{it.SegmentNumber}",
            seg,
            int(it.SegmentNumber),
            _concept(it.SegmentedPropertyTypeCodeSequence[0]),
            tuple(map(_concept, (*regions, *sides))),
            uid if uid and uids.count(uid) == 1 else None,
        )


def groups_of(reports: list[Dataset]) -> Iterator[Annotation]:
    """The measurement groups of every report that no other replaces."""
    replaced = {
        it.ReferencedSOPInstanceUID
        for report in reports
        for study in report.get("PredecessorDocumentsSequence", ())
        for series in study.ReferencedSeriesSequence
        for it in series.ReferencedSOPSequence
    }
    for report in reports:
        if report.SOPInstanceUID not in replaced:
            items = [it for section in _items(report) for it in _items(section)]
            # One nodule can have several groups, as one for its axes and one for its volume.
            nodules: dict[object, list[Dataset]] = {}
            for number, group in enumerate(map(_items, _named(items, _GROUP))):
                nodules.setdefault(_tracking(group) or number, []).extend(group)
            for number, group in enumerate(nodules.values(), 1):
                yield _group(report, number, group)


def newest(annotations: Iterable[Annotation]) -> list[Annotation]:
    """Of those that track one nodule, the last one made; but a verified one before any other."""

    def rank(it: Annotation) -> tuple[bool, str, str, str]:
        when = (str(it.header.get(key) or "") for key in ("ContentDate", "ContentTime"))
        return it.is_verified, next(when), next(when), it.name

    return list({it.tracking or it.name: it for it in sorted(annotations, key=rank)}.values())


def _group(report: Dataset, number: int, items: list[Dataset]) -> Annotation:
    sites = [it for site in _named(items, _SITE) for it in (site, *_items(site))]
    findings = [_concept(it.ConceptCodeSequence[0]) for it in _named(items, _FINDING)]
    sources = [it for item in items for it in item.get("ReferencedSOPSequence", ())]
    stated = [it for it in items if it not in sites and _name(it) != _FINDING] + sites
    return Annotation(
        f"{report.SOPInstanceUID}/{number}",
        report,
        number,
        next(iter(findings), Concept()),
        tuple(_concept(it.ConceptCodeSequence[0]) for it in sites if it.ValueType == "CODE"),
        _tracking(items),
        tuple(
            f"{it.ReferencedSOPInstanceUID}/{it.ReferencedSegmentNumber}"
            for it in sources
            if "ReferencedSegmentNumber" in it
        ),
        tuple(filter(None, map(_component, stated))),
    )


def _tracking(items: list[Dataset]) -> str | None:
    return next((str(it.UID) for it in _named(items, _TRACKING_UID)), None)


def _component(item: Dataset) -> Json | None:
    """A derived number, like a least diameter, would pass for the plain one: it is left out."""
    if item.get("ValueType") == "CODE":
        value = {"valueCodeableConcept": _json(_concept(item.ConceptCodeSequence[0]))}
    elif item.get("MeasuredValueSequence") and not _named(_items(item), _DERIVATION):
        measured = item.MeasuredValueSequence[0]
        unit = measured.MeasurementUnitsCodeSequence[0].CodeValue
        number = float(measured.NumericValue)
        value = {"valueQuantity": {"value": number, "unit": unit, "system": UCUM, "code": unit}}
    else:
        return None
    return {"code": _json(_concept(item.ConceptNameCodeSequence[0])), **value}


def _items(container: Dataset) -> list[Dataset]:
    return list(container.get("ContentSequence", ()))


def _named(items: list[Dataset], code: str) -> list[Dataset]:
    return [it for it in items if _name(it) == code]


def _name(item: Dataset) -> str | None:
    names = (_concept(it) for it in item.get("ConceptNameCodeSequence", ()))
    return next((coding.code for it in names for coding in it.coding), None)


def _concept(item: Dataset) -> Concept:
    """A private scheme's code leaves only its words. Older objects spell SNOMED as SRT."""
    scheme = str(item.get("CodingSchemeDesignator")).upper()
    code = str(item.get("CodeValue") or item.get("LongCodeValue"))
    if scheme == "SRT" and code in snomed_mapping["SRT"]:
        scheme, code = "SCT", snomed_mapping["SRT"][code]
    coding = (Coding(SYSTEMS[scheme], code),) if scheme in SYSTEMS else ()
    return Concept(coding, text=str(item.get("CodeMeaning") or code))


def _json(concept: Concept) -> Json:
    coding = [{"system": it.system, "code": it.code} for it in concept.coding]
    return {"coding": coding, "text": concept.text} if coding else {"text": concept.text}
