"""From files to a Measurement."""

from collections.abc import Iterable
from pathlib import Path

from mappings.imaging.errors import ImageError
from mappings.imaging.features import features_of
from mappings.imaging.masks import drawn_on, read_nodule
from mappings.imaging.measurement import EXTRACTION, SLICE, Measurement, Refusal, Request
from mappings.imaging.scans import Scan, read_scan
from mappings.imaging.sizes import sizes_of


def measure_all(requests: Iterable[Request]) -> list[Measurement | Refusal]:
    """A CT is read once for the requests in a row that share it."""
    results: list[Measurement | Refusal] = []
    scan, source = None, None
    for request in requests:
        try:
            ct, mask = _existing(request.ct, "CT"), _existing(request.mask, "mask")
            wanted = (ct, request.series, drawn_on(mask))
            if scan is None or wanted != source:
                scan, source = read_scan(*wanted), wanted
            results.append(_measure(scan, request))
        except ImageError as error:
            results.append(Refusal(str(error)))
        except OSError as error:
            results.append(Refusal(f"a file cannot be read or written: {error.strerror}"))
    return results


def _existing(name: str, what: str) -> Path:
    path = Path(name)
    if not path.is_file() and not (what == "CT" and path.is_dir()):
        raise ImageError(f"the {what} is not there: no such file")
    return path


def _measure(scan: Scan, request: Request) -> Measurement:
    nodule = read_nodule(Path(request.mask), request.segment, scan)
    sizes, centre = sizes_of(nodule), nodule.centre
    place = scan.chest.place(centre, sizes["measured_long_axis_mm"] / 2, request.carina)
    measured = Measurement(
        sizes=sizes | {SLICE: scan.slice_mm},
        place=place.values,
        centre=centre,
        carina=place.carina,
        side=place.side,
        study=scan.study,
        contrast=scan.contrast,
        notes=nodule.notes + place.notes,
        extraction=EXTRACTION,
        features=features_of(scan, nodule, filtered=request.filtered),
    )
    if request.picture:
        from mappings.imaging.picture import draw  # matplotlib is slow to import

        draw(Path(request.picture), scan, nodule, measured)
    return measured
