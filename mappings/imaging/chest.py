"""Where a nodule lies in the chest, as the Geospatial Test measures it."""

import math
from functools import cached_property
from typing import NamedTuple

import SimpleITK as sitk  # noqa: N813

from mappings.imaging.carina import LUMEN_HU, find_carina
from mappings.imaging.errors import ImageError
from mappings.imaging.lungs import find_lungs, whole_litres
from mappings.imaging.measurement import PLACE, Point
from mappings.imaging.volumes import Voxels, box_of

WORKING_MM = 2.0  # voxels are averaged up to this size, against noise and for speed
NARROWEST_CHEST_MM = 180
MIDLINE_MM = 20  # nearer than this to the carina's plane, a lung can cross over
NEAR_MM = 10
# Where in the box around the lungs a carina can lie: from their base, their front, their right.
CARINA_IN_LUNGS = ((0.3, 0.85), (0.2, 0.85), (0.3, 0.7))


class Place(NamedTuple):
    values: dict[str, float]
    carina: Point | None = None
    side: str | None = None
    notes: tuple[str, ...] = ()


class Chest:
    def __init__(self, ct: sitk.Image) -> None:
        sizes = list(zip(ct.GetSize(), ct.GetSpacing(), strict=True))
        self.is_crop = min(count * mm for count, mm in sizes[:2]) < NARROWEST_CHEST_MM
        factors = [min(count, max(1, int(WORKING_MM / mm))) for count, mm in sizes]
        self.image = sitk.BinShrink(ct, factors)
        self.hounsfield = sitk.GetArrayFromImage(self.image)
        self.voxel_mm: tuple[float, ...] = self.image.GetSpacing()[::-1]

    @cached_property
    def _lungs_and_body(self) -> tuple[Voxels, Voxels]:
        return find_lungs(self.hounsfield)

    @property
    def lungs(self) -> Voxels:
        return self._lungs_and_body[0]

    @cached_property
    def litres(self) -> float | None:
        return None if self.is_crop else whole_litres(*self._lungs_and_body, self.voxel_mm)

    @cached_property
    def carina(self) -> Point | None:
        """Looked for only between whole lungs, which tell whether the answer is plausible."""
        if self.litres is None:
            return None
        box = box_of(self.lungs)
        index = find_carina(self.hounsfield[box], self.voxel_mm)
        if index is None:
            return None
        index += [it.start for it in box]
        x, y, z = self.image.TransformContinuousIndexToPhysicalPoint(index[::-1].tolist())
        return (x, y, z) if self._can_be_carina((x, y, z)) else None

    def _can_be_carina(self, point: Point) -> bool:
        if not (self.hounsfield[self._around(point, NEAR_MM)] < LUMEN_HU[0]).any():
            return False
        return self.litres is None or all(
            low <= (at - span.start) / (span.stop - span.start) <= high
            for at, span, (low, high) in zip(
                self.index_of(point), box_of(self.lungs), CARINA_IN_LUNGS, strict=True
            )
        )

    def index_of(self, point: Point) -> tuple[float, ...]:
        """Slice, row and column."""
        return tuple(self.image.TransformPhysicalPointToContinuousIndex(point)[::-1])

    def place(self, centre: Point, radius_mm: float, given: Point | None = None) -> Place:
        """Of a nodule's centre. `given` is a carina that somebody clicked."""
        if given and not self._can_be_carina(given):
            raise ImageError(
                "the carina that was given is at no central airway. Is it in mm (LPS)?"
            )
        if self.litres and not self.lungs[self._around(centre, radius_mm + NEAR_MM)].any():
            raise ImageError("the mask lies outside the lungs")
        values = {"lung_volume_l": self.litres} if self.litres else {}
        notes = () if self.litres else ("No lung volume: the scan does not hold both lungs whole.",)
        carina = given or self.carina
        if carina is None:
            why = ("The carina was not found: give it as a point.",)
            return Place(_rounded(values), notes=notes or why)
        left, posterior, height = (ours - its for ours, its in zip(centre, carina, strict=True))
        radial = math.hypot(left, posterior, height)
        values |= zip(PLACE[1:5], (left, posterior, height, radial), strict=True)
        if self.litres:
            scale = math.cbrt(self.litres)
            values |= {"scaled_height": height / scale, "scaled_radial": radial / scale}
        if not given:
            notes = ("The carina was found automatically: check it on the picture.",)
        side = None if abs(left) < MIDLINE_MM else "left" if left > 0 else "right"
        return Place(_rounded(values), carina, side, notes)

    def _around(self, point: Point, reach_mm: float) -> tuple[slice, ...]:
        return tuple(
            slice(max(0, round(at - reach_mm / mm)), max(0, round(at + reach_mm / mm) + 1))
            for at, mm in zip(self.index_of(point), self.voxel_mm, strict=True)
        )


def _rounded(values: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 3) for name, value in values.items()}
