"""A CT in any of the formats that we read."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import SimpleITK as sitk  # noqa: N813
from pydicom import Dataset

from mappings.imaging.chest import Chest
from mappings.imaging.dicom import ct_series, frame_part, reading
from mappings.imaging.errors import ImageError
from mappings.imaging.series import read_series
from mappings.imaging.volumes import as_ct, format_of, orientation_of, read_volume
from mappings.tables.cells import read_label
from mappings.tables.errors import shown

_NOT = r"(?:no|non|none|not|nil|without|w/o|wo|unenhanced|native?|plain)"
_NO_AGENT = re.compile(rf"{_NOT}(?:[ _-]?(?:iv )?(?:contrast|enhanced))?")
_NEGATION = re.compile(rf"\b{_NOT}\b(?![ -]ionic)")


@dataclass(frozen=True)
class Scan:
    """`image` is upright and in HU. `headers` are those of its DICOM files, if it has any.

    `turned` says that it was stored running to the patient's right, as a prone scan is.
    """

    image: sitk.Image
    turned: bool
    headers: tuple[Dataset, ...] = ()

    @cached_property
    def chest(self) -> Chest:
        return Chest(self.image)

    @property
    def slice_mm(self) -> float:
        """Slices can overlap, and then only DICOM knows how thick they are."""
        stated = [frame_part(it, 0, "PixelMeasuresSequence") for it in self.headers[:1]]
        thickness = (float(it.get("SliceThickness") or 0) for it in stated)
        return round(float(max(*self.image.GetSpacing(), *thickness)), 3)

    @property
    def study(self) -> str | None:
        return str(self.headers[0].get("StudyInstanceUID")) if self.headers else None

    @property
    def contrast(self) -> bool | None:
        """An agent that is not named proves nothing: it is typed in at the console, or not."""
        header = self.headers[0] if self.headers else Dataset()
        agent = str(header.get("ContrastBolusAgent") or "").strip().lower()
        if _NO_AGENT.fullmatch(agent):
            return False
        is_oral = "oral" in f"{agent} {header.get('ContrastBolusRoute')}".lower()
        return None if is_oral or not read_label(agent) or _NEGATION.search(agent) else True


def read_scan(path: Path, series: str | None = None, drawn_on: tuple[str, ...] = ()) -> Scan:
    """Of several series, the one named, or else the one that the mask was `drawn_on`."""
    if format_of(path):
        return _scan(read_volume(path, "CT"))
    with reading("CT"):
        headers = _choose(ct_series(path), series, drawn_on)
        return _scan(read_series(headers), tuple(headers))


def _scan(image: sitk.Image, headers: tuple[Dataset, ...] = ()) -> Scan:
    return Scan(as_ct(image), "R" in orientation_of(image), headers)


def _choose(
    found: dict[str, list[Dataset]], series: str | None, drawn_on: tuple[str, ...]
) -> list[Dataset]:
    if not found:
        raise ImageError("the CT is not NIfTI or NRRD, and holds no DICOM CT slices")
    fitting = [series] if series else [it for it in found if it in drawn_on] or list(found)
    if len(fitting) == 1 and fitting[0] in found:
        return found[fitting[0]]
    listed = "; ".join(
        f"{uid} ({shown(it[0].get('SeriesDescription', ''))}, {len(it)} images)"
        for uid, it in sorted(found.items())
    )
    cause = "no such series" if series else "several series"
    raise ImageError(f"the CT's folder holds {cause}. Give `series` as one of: {listed}")
