"""DICOM headers: the files of a folder, their series, and their frames."""

import errno
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.errors import BytesLengthException, InvalidDicomError

from mappings.imaging.errors import ImageError

MOST_FILES = 20_000
# What pydicom and highdicom raise for an attribute that is absent or malformed.
_DAMAGE = (
    AttributeError, BytesLengthException, EOFError, InvalidDicomError, LookupError, OSError,
    RuntimeError, TypeError, ValueError, struct.error, zlib.error,
)  # fmt: skip


@contextmanager
def reading(what: str) -> Iterator[None]:
    """pydicom's warnings and errors quote values, which can be a patient's: none gets out."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImageError:
        raise
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise  # the system's own, as for a full disk. A damaged length can make a seek invalid.
        lacks = (
            f" (it lacks {error.name})" if isinstance(error, AttributeError) and error.name else ""
        )
        raise ImageError(f"the {what} is damaged, or is not DICOM, NIfTI or NRRD{lacks}") from None


def ct_series(path: Path) -> dict[str, list[Dataset]]:
    """The headers of the CT images in a file or below a folder, by series.

    Scouts, other objects and other files are passed over, and a second copy of an image too.
    """
    series: dict[str, dict[str, Dataset]] = {}
    for number, file in enumerate(path.rglob("*") if path.is_dir() else [path]):
        if number == MOST_FILES:
            raise ImageError(f"the CT's folder holds more than {MOST_FILES:,} files")
        if not file.is_file():
            continue
        try:
            header = dcmread(file, stop_before_pixels=True)
        except InvalidDicomError:
            continue
        is_slice = "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header
        is_scout = "LOCALIZER" in (header.get("ImageType") or ())
        if header.get("Modality") == "CT" and is_slice and not is_scout:
            series.setdefault(header.SeriesInstanceUID, {})[header.SOPInstanceUID] = header
    return {uid: list(images.values()) for uid, images in series.items()}


def frame_part(header: Dataset, frame: int, sequence: str) -> Dataset:
    """Where one frame's attributes are: in a functional group, or else in the header itself."""
    own = header.get("PerFrameFunctionalGroupsSequence", ())[frame : frame + 1]
    groups = (*own, *header.get("SharedFunctionalGroupsSequence", ()))
    return next((it[sequence][0] for it in groups if it.get(sequence)), header)
