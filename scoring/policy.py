"""What a site may choose. The day limits are our defaults, not a guideline's."""

from typing import Literal

from msgspec import Struct

from scoring.model_file import ModelFile

GuidelineId = Literal["fleischner-2017", "lung-rads-2022", "bts-2015"]


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    """`guideline` is for nodules that screening did not find. `models` are the site's own."""

    guideline: GuidelineId = "fleischner-2017"
    headline: Literal["standard", "lions-prey"] = "standard"
    # As the BTS calculator does, give Herder any extrathoracic cancer, however recent.
    herder_any_cancer: bool = False
    work_up_days: int = 30
    grace_days: int = 30
    outdated_days: int = 730
    quiet_days: int = 30
    models: tuple[ModelFile, ...] = ()
