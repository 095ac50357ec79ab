"""What is asked of a scan, and what comes back. It imports no imaging library."""

from msgspec import Struct

# Names the settings in features.py and the preparation in volumes.py. A model is fitted to one
# such name, so change it with anything that changes a feature's value.
EXTRACTION = "pyradiomics3.1-bin25-1mm-bspline-v1"

SIZES = (
    "measured_long_axis_mm", "measured_short_axis_mm", "measured_mean_diameter_mm",
    "measured_volume_mm3", "measured_solid_part_mm", "measured_solid_volume_mm3",
)  # fmt: skip
SLICE = "slice_mm"
PLACE = (
    "lung_volume_l", "carina_left_mm", "carina_posterior_mm", "carina_height_mm",
    "carina_radial_mm", "scaled_height", "scaled_radial",
)  # fmt: skip

# In mm, in DICOM's patient coordinates (LPS): towards the left, the back and the head.
Point = tuple[float, float, float]


class Request(Struct, frozen=True, kw_only=True):
    """One nodule. `picture` is the path of a PNG file to draw."""

    ct: str
    mask: str
    series: str | None = None
    segment: int | None = None
    carina: Point | None = None
    filtered: bool = False
    picture: str | None = None


class Measurement(Struct, frozen=True, kw_only=True):
    """`place` holds only what the scan allows, and `notes` says why the rest is absent.

    `study` (a UID) and `contrast` are what DICOM headers say.
    """

    sizes: dict[str, float]
    place: dict[str, float]
    centre: Point
    carina: Point | None
    side: str | None
    study: str | None
    contrast: bool | None
    notes: tuple[str, ...]
    extraction: str
    features: dict[str, float]

    @property
    def values(self) -> dict[str, float]:
        return self.sizes | self.place | self.features


class Refusal(Struct, frozen=True):
    error: str


def read_point(text: str) -> Point:
    """Three numbers, between commas or spaces. Raises ValueError."""
    try:
        x, y, z = map(float, text.strip("()[] ").replace("−", "-").replace(",", " ").split())
    except ValueError:
        raise ValueError("must be three numbers in mm (LPS), such as -2,-139,-157.5") from None
    if not all(abs(it) < 1e5 for it in (x, y, z)):
        raise ValueError("must be three finite numbers in mm")
    return x, y, z
