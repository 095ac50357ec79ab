"""What `assess` gives. Probabilities are fractions."""

import datetime as dt

from msgspec import Struct

from scoring.chart import Problem, Topic
from scoring.facts import Facts, Source


class Contribution(Struct, frozen=True, array_like=True, gc=False):
    """What one term adds to a model's log-odds. The two ends differ if an input is unknown."""

    label: str
    inputs: tuple[str, ...]
    low: float
    high: float


class About(Struct, frozen=True, omit_defaults=True):
    """How to present a model. A site's own travels with each score, which outlives its file."""

    name: str
    citation: str = ""
    population: str = ""
    intercept: float = 0.0
    thresholds: tuple[tuple[float, str], ...] = ()


class Score(Struct, frozen=True, omit_defaults=True, gc=False):
    """One model's answer: a probability, only a range, or only a `reason`.

    A score that has both numbers and a reason was asked for although its paper excludes the case.
    A site's model has `about`, and a recalibrated one also the `published` low and high.
    """

    version: str
    probability: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    caveats: tuple[str, ...] = ()
    contributions: tuple[Contribution, ...] = ()
    unknown: tuple[str, ...] = ()
    about: About | None = None
    published: tuple[float, float] | None = None

    @property
    def advising(self) -> tuple[float, float] | None:
        """The low and high that advice rests on. A recalibration raises them, or leaves them."""
        if self.low is None or self.high is None:
            return None
        if self.published is None:
            return self.low, self.high
        return max(self.low, self.published[0]), max(self.high, self.published[1])


class Recommendation(Struct, frozen=True, omit_defaults=True):
    """`actions` are the acceptable next steps, the preferred one first.

    They are empty only while a nodule has no size. `months` is the window for the next CT,
    counted from the latest scan; the first action should be taken from `opens` to `due`.
    `alternatives` are what an unknown fact leaves possible, and `notes` are disagreements.
    A higher `urgency` is a more pressing step.
    """

    guideline: str
    actions: tuple[str, ...]
    rule: str
    urgency: int
    category: str | None = None
    months: tuple[int, int] | None = None
    opens: dt.date | None = None
    due: dt.date | None = None
    alternatives: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    alternative_actions: tuple[str, ...] = ()  # all that the `alternatives` name


class Question(Struct, frozen=True):
    """The one fact worth asking for."""

    fact: str
    text: str


class Measurement(Struct, frozen=True, omit_defaults=True):
    """A nodule's size at one scan. `finding` is None where only a later report quotes it."""

    finding: str | None
    date: dt.date | None
    long_axis_mm: float | None
    volume_mm3: float | None = None


class NoduleAssessment(Struct, frozen=True, omit_defaults=True):
    """`patient_facts` are as they stood at `scanned`, the latest scan that describes the nodule.

    `shown` lists the headline and the models beside it. `from_text` says that the nodule's latest
    description is our reading of a report, which nobody has confirmed.
    """

    id: str
    scanned: dt.date | None
    facts: Facts
    patient_facts: Facts
    scores: dict[str, Score]
    headline: str | None
    shown: tuple[str, ...]
    recommendation: Recommendation
    question: Question | None = None
    findings: tuple[str, ...] = ()
    series: tuple[Measurement, ...] = ()
    from_text: bool = False

    def named(self, state: str) -> list[str]:
        """The names of the patient's and the nodule's facts that are in a state."""
        facts = self.patient_facts | self.facts
        return sorted(name for name, fact in facts.items() if fact.state == state)


class Assessment(Struct, frozen=True, omit_defaults=True):
    """Nodules come most suspicious first, and `facts` are the patient's as the first has them."""

    patient: str
    as_of: dt.date
    facts: Facts
    nodules: tuple[NoduleAssessment, ...] = ()
    unread: tuple[Topic, ...] = ()
    unread_reports: tuple[Source, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def complete(self) -> bool:
        return not self.unread
