"""What a reader found in one patient's record: the input of `assess`."""

import datetime as dt
from typing import Literal

from msgspec import Struct

from scoring.facts import Fact, Facts, Source

# A part of the record that is read as a whole, and can fail to be.
Topic = Literal["patient", "smoking", "conditions", "family", "findings"]


class Span(Struct, frozen=True, gc=False):
    """The days on which something can have happened: "2013" is 1 January to 31 December."""

    first: dt.date
    last: dt.date


class SmokingRecord(Struct, frozen=True, omit_defaults=True):
    """One record of smoking, as it stood on its source's date.

    It is `unclear` if it may be a smoker's, but is in words or in a code that we do not know.
    """

    source: Source
    status: Literal["never", "former", "current", "ever"] | None = None
    pack_years: Fact | None = None
    quit: Span | None = None
    unclear: bool = False


class Cancer(Struct, frozen=True, omit_defaults=True):
    """One record of an invasive cancer, other than non-melanoma skin cancer.

    A "history of" code is `history_only`: its source's date bounds the diagnosis, and is not it.
    """

    source: Source
    site: Literal["lung", "thoracic", "extrathoracic", "unstated"]
    diagnosed: Span | None = None
    history_only: bool = False
    metastatic: bool = False
    under_treatment: bool = False


class Resection(Struct, frozen=True):
    """`lobes` are those that it can have been in; none means that its site is not stated."""

    day: dt.date
    lobes: tuple[str, ...]


class Finding(Struct, frozen=True, omit_defaults=True):
    """One nodule at one exam. `facts` holds only what the source states.

    `exam` is shared by the findings of one scan, and `at` is that scan's time, with its zone.
    `origin` ranks two descriptions of one nodule at one exam, best first; a "mention" only says
    that there is a nodule, as a problem list does. `exam_facts` are the radiologist's verdict on
    the whole exam (`reported_*`), which belongs to its most suspicious nodule. A description that
    is not `complete` could not all be read, so its silence means unknown. `resections` are those
    that came before its scan.

    Only a correction makes it `confirmed`, or names the `nodule` that it shows.
    """

    id: str
    exam: str
    at: dt.datetime | None
    facts: Facts
    origin: Literal["coded", "preliminary", "text", "mention"] = "coded"
    tracking: tuple[str, ...] = ()
    exam_facts: Facts = {}
    complete: bool = True
    confirmed: bool = False
    nodule: str | None = None
    resections: tuple[Resection, ...] = ()


class Measured(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What `measure` found in one mask. It is no finding: it adds to a nodule that one describes.

    `values` are sizes and distances, and `features` the radiomics made with the settings that
    `extraction` names. `lobes` are those that it may be in, and `tracking` holds DICOM Tracking
    UIDs. A reader sets `source`, dated by the scan, and `exam`.
    """

    values: dict[str, float]
    features: dict[str, float] = {}
    extraction: str | None = None
    contrast: bool | None = None
    centre: str | None = None
    lobes: tuple[str, ...] = ()
    tracking: tuple[str, ...] = ()
    source: Source | None = None
    exam: str | None = None


class Problem(Struct, frozen=True):
    """Something in the record that was refused (`refused`), or that a reader should know of."""

    reference: str
    message: str
    refused: bool = True


class Chart(Struct, frozen=True, omit_defaults=True):
    """`facts` are the patient's facts that need no date; a table row gives all of them so.

    `unread` names what a failed search left out, which the next try may find. `unread_reports`
    arrived but cannot be read, such as a scanned page; each source's `quote` says why.
    """

    patient: str
    facts: Facts = {}
    born: Span | None = None
    smoking: tuple[SmokingRecord, ...] = ()
    cancers: tuple[Cancer, ...] = ()
    findings: tuple[Finding, ...] = ()
    unread: tuple[Topic, ...] = ()
    unread_reports: tuple[Source, ...] = ()
    problems: tuple[Problem, ...] = ()
    measured: tuple[Measured, ...] = ()


class Correction(Struct, frozen=True, omit_defaults=True):
    """One act of a clinician, `by` whom and `on` which day. `scoring.corrections` applies it.

    fact      `name` is `fact` in `findings`, or without them of the patient at the scan of
              `scanned`. With no `fact`, what the chart says of it is struck out.
    confirm   Our reading of the text behind `findings` is right.
    add       `added` is a finding that the chart lacks. `links` say whose it is.
    reject    `findings` are no lung nodule.
    link      `links` give the id of the nodule that each of some findings shows.
    unlink    The same, and `findings` are not the nodule that their reports compared them with.
    close     Follow-up ends with `findings`. Their fact `closed` holds the reason.
    withdraw  The correction numbered `withdraws` no longer counts.

    `read_as` notes what each finding said at the time, and `comment` is the author's own text.
    """

    name: str = ""
    fact: Fact | None = None
    findings: tuple[str, ...] = ()
    act: Literal["fact", "confirm", "add", "reject", "link", "unlink", "close", "withdraw"] = "fact"
    added: Finding | None = None
    links: dict[str, str] = {}
    withdraws: int | None = None
    scanned: dt.date | None = None
    read_as: dict[str, str] = {}
    comment: str = ""
    by: str = ""
    on: dt.date | None = None
