"""From a study in the archive to Observations: its segmented nodules, and its reported ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydicom import Dataset

from cds_service.cohort.measuring.archive import Archive
from mappings.imaging import studies
from mappings.imaging.annotations import Annotation, groups_of, newest, segments_of
from mappings.imaging.dicom import reading
from mappings.imaging.errors import ImageError
from mappings.imaging.measure import measure_all
from mappings.imaging.measurement import Measurement, Point, Refusal, Request
from mappings.imaging.segmentations import drawn_on
from mappings.imaging.studies import Json, Study
from scoring.vocabulary import LOBES


@dataclass(frozen=True, kw_only=True)
class Choices:
    """`segment` is measured whatever it is coded as."""

    segment: int | None = None
    carina: Point | None = None
    filtered: bool = False
    pictures: Path | None = None
    centre: str | None = None
    contrast: bool | None = None


class Result(NamedTuple):
    """`observation` is None if it was refused or passed over, and then `remark` says why."""

    title: str
    observation: Json | None = None
    measurement: Measurement | None = None
    remark: str = ""
    refused: bool = False


def measure_study(archive: Archive, study: Study, choices: Choices) -> list[Result]:
    """Everything is fetched, and so checked to be the patient's, before anything is returned."""
    modalities = archive.modalities()
    if not modalities:
        raise ImageError("the archive does not have the study")
    fetch = cache(archive.fetch)

    def objects(modality: str) -> list[Dataset]:
        return [it for uid, kind in modalities.items() if kind == modality for it in fetch(uid)[1]]

    segs, reports = objects("SEG"), objects("SR")
    with reading("study's SEG or report"):
        segments = newest(it for seg in segs for it in segments_of(seg))
        groups = [it for it in newest(groups_of(reports)) if it.is_lung_nodule]
    results = [
        Result(f"Report {it.name}", studies.reported_observation(it, study)) for it in groups
    ]
    wanted: list[tuple[Annotation, Request]] = []
    for segment in segments:
        title = f"Segment {segment.name}"
        sources = [it for it in drawn_on(segment.header) if modalities.get(it) == "CT"]
        is_nodule = segment.is_nodule or _group_of(segment, groups)
        if not (is_nodule if choices.segment is None else segment.number == choices.segment):
            why = "not the one asked for" if choices.segment else "not coded as a lung nodule"
            results.append(Result(title, remark=f"passed over: {why}"))
        elif len(sources) != 1:
            results.append(Result(title, remark="it refers to no one CT series", refused=True))
        else:
            wanted.append((segment, _request(segment, fetch(sources[0])[0], choices)))
    if not wanted and not any(it.observation or it.refused for it in results):
        raise ImageError(
            f"the study has no segment or report of a lung nodule, among {len(segments)} "
            "segments. To measure one that is coded otherwise, give `--segment`"
        )
    return [*results, *_measured(wanted, groups, study, choices)]


def _group_of(segment: Annotation, groups: list[Annotation]) -> Annotation | None:
    for group in groups:
        if segment.name in group.segments or (
            group.tracking and group.tracking == segment.tracking
        ):
            return group
    return None


def _request(segment: Annotation, ct: Path, choices: Choices) -> Request:
    picture = f"{segment.name.replace('/', '-')}.png"
    return Request(
        ct=str(ct),
        mask=str(segment.header.filename),
        segment=segment.number,
        carina=choices.carina,
        filtered=choices.filtered,
        picture=str(choices.pictures / picture) if choices.pictures else None,
    )


def _measured(
    wanted: list[tuple[Annotation, Request]],
    groups: list[Annotation],
    study: Study,
    choices: Choices,
) -> Iterator[Result]:
    for (segment, _), result in zip(wanted, measure_all(it for _, it in wanted), strict=True):
        title, group = f"Segment {segment.name}", _group_of(segment, groups)
        tracking = (group.tracking if group else None) or segment.tracking
        coded = [it.lobes for it in (segment, group) if it and it.lobes is not None]
        try:
            if isinstance(result, Refusal):
                raise ImageError(result.error)
            observation = studies.measured_observation(
                result,
                study,
                studies.name_in(study, segment, tracking),
                centre=choices.centre,
                contrast=choices.contrast,
                lobes=tuple(lobe for lobe in LOBES if all(lobe in it for it in coded)),
                tracking=tracking,
            )
            yield Result(title, observation, result)
        except ImageError as error:
            yield Result(title, remark=str(error), refused=True)
