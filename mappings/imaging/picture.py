"""A picture of what was measured, for a person to check. It shows no name or identifier."""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk  # noqa: N813
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from mappings.imaging.chest import Chest
from mappings.imaging.masks import Nodule
from mappings.imaging.measurement import Measurement, Point
from mappings.imaging.scans import Scan
from mappings.imaging.sizes import axes_of, solid_of

WINDOW_HU = (-1350, 150)
MARGIN_MM = 12
# By the array's axis that a view looks along: its name, and what lies at its left and right.
VIEWS = (("Axial", "R", "L"), ("Coronal", "R", "L"), ("Sagittal", "A", "P"))
NODULE, SOLID, AXIS, LUNG, CARINA = "#ffd400", "#ff5fd2", "#00b7ff", "#3ddc84", "#ff3b30"

Array = NDArray[Any]


def draw(path: Path, scan: Scan, nodule: Nodule, measured: Measurement) -> None:
    rows = 2 if measured.place else 1
    figure = Figure(figsize=(12, 4 * rows + 1))
    figure.subplots_adjust(0.01, 0.02, 0.99, 1 - 1.2 / (4 * rows + 1), 0.04, 0.12)
    panels = figure.subplots(rows, 3, squeeze=False)
    _nodule_views(panels[0], scan, nodule)
    if measured.place:
        _chest_views(panels[1], scan.chest, measured)
    figure.suptitle(_caption(measured), fontsize=11)
    figure.savefig(path, format="png", dpi=90)


def _caption(measured: Measurement) -> str:
    text = (
        "Nodule (yellow) {measured_volume_mm3:.0f} mm³, axes (blue) {measured_long_axis_mm:.1f} × "
        "{measured_short_axis_mm:.1f} mm, solid part (pink) {measured_solid_part_mm:.1f} mm\n"
    )
    if "lung_volume_l" in measured.place:
        text += "Lungs (green) {lung_volume_l:.2f} L. "
    if measured.carina:
        text += (
            "From the carina (red): {carina_radial_mm:.0f} mm, height {carina_height_mm:+.0f} mm"
        )
    return text.format_map(measured.values)


def _nodule_views(panels: Array, scan: Scan, nodule: Nodule) -> None:
    mm = nodule.voxel_mm
    margins = np.ceil(MARGIN_MM / np.array(mm)).astype(int)
    before = np.minimum(margins, [it.start for it in nodule.box])
    wide = tuple(
        slice(it.start - low, it.stop + high)
        for it, low, high in zip(nodule.box, before, margins, strict=True)
    )
    hounsfield = sitk.GetArrayViewFromImage(scan.image)[wide]
    pad = np.column_stack([before, np.subtract(hounsfield.shape, nodule.voxels.shape) - before])
    voxels: Array = np.pad(nodule.voxels, pad)
    solid: Array = np.pad(solid_of(nodule), pad)
    axes = axes_of(voxels, mm)
    cuts = (axes.slice, *np.rint(np.argwhere(voxels).mean(axis=0)[1:]).astype(int))
    for axis, (panel, cut) in enumerate(zip(panels, cuts, strict=True)):
        _show(panel, hounsfield.take(cut, axis), axis, mm)
        _outline(panel, solid.take(cut, axis), axis, mm, SOLID)
        _outline(panel, voxels.take(cut, axis), axis, mm, NODULE)
    for ends in (axes.long, axes.short):
        panels[0].plot(ends[:, 1], ends[:, 0], color=AXIS, linewidth=1.5)


def _chest_views(panels: Array, chest: Chest, measured: Measurement) -> None:
    """Cut through the carina. The nodule is projected on each cut."""
    mm = chest.voxel_mm
    through = np.array(chest.index_of(measured.carina or measured.centre))
    cuts = np.clip(np.floor(through + 0.25), 0, np.subtract(chest.hounsfield.shape, 1)).astype(int)
    marks: list[tuple[Point | None, str, str]] = [
        (measured.carina, "+", CARINA),
        (measured.centre, "o", NODULE),
    ]
    for axis, (panel, cut) in enumerate(zip(panels, cuts, strict=True)):
        _show(panel, chest.hounsfield.take(cut, axis), axis, mm)
        if chest.litres:
            _outline(panel, chest.lungs.take(cut, axis), axis, mm, LUNG)
        for point, marker, colour in marks:
            if point:
                down, across = np.delete(np.multiply(chest.index_of(point), mm), axis)
                panel.plot(across, down, marker, color=colour, markersize=11, fillstyle="none")
        if measured.carina:
            panel.set_title(f"{VIEWS[axis][0]}, through the carina; nodule projected", fontsize=10)


def _show(panel: Axes, plane: Array, axis: int, voxel_mm: tuple[float, ...]) -> None:
    """In mm from the first voxel, as radiologists look: head or front at the top."""
    down, across = np.delete(voxel_mm, axis)
    rows, columns = plane.shape
    extent = (-across / 2, (columns - 0.5) * across, -down / 2, (rows - 0.5) * down)
    low, high = WINDOW_HU
    panel.imshow(plane, "gray", vmin=low, vmax=high, origin="lower", extent=extent)
    panel.set(xticks=[], yticks=[], xlim=extent[:2], ylim=extent[2:] if axis else extent[:1:-1])
    name, *sides = VIEWS[axis]
    panel.set_title(name, fontsize=10)
    for side, x in zip(sides, (0.02, 0.94), strict=True):
        panel.text(x, 0.5, side, transform=panel.transAxes, color="white", backgroundcolor="black")


def _outline(
    panel: Axes, plane: Array, axis: int, voxel_mm: tuple[float, ...], colour: str
) -> None:
    if plane.any():
        padded = np.pad(plane, 1).astype(float)
        steps = zip(padded.shape, np.delete(voxel_mm, axis), strict=True)
        down, across = ((np.arange(count) - 1) * mm for count, mm in steps)
        panel.contour(across, down, padded, [0.5], colors=colour, linewidths=1)
