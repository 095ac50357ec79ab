"""Nodules whose outcome is known, and a count of those that had to be left out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct

from scoring.assessment import NoduleAssessment, Score
from scoring.facts import Facts


class Sample(Struct, frozen=True):
    """`facts` are the patient's and the nodule's, completed as for a card.

    Unless the patient `is_named`, the row's number stands for them.
    """

    patient: str
    malignant: bool
    facts: Facts
    scores: dict[str, Score]
    centre: str = ""
    numbers: dict[str, float] = {}
    labels: dict[str, str] = {}
    is_named: bool = True

    @classmethod
    def of(cls, patient: str, malignant: bool, nodule: NoduleAssessment) -> "Sample":
        return cls(patient, malignant, nodule.patient_facts | nodule.facts, nodule.scores)


@dataclass
class Tally:
    """`left_out` counts rows by reason. `refused` of them were faulty, and `warn` heard why."""

    warn: Callable[[str], object]
    left_out: Counter[str] = field(default_factory=Counter)
    refused: int = 0

    def refuse(self, row: int, error: Exception) -> None:
        self.warn(f"row {row}: {error}")
        self.left_out["The row could not be read"] += 1
        self.refused += 1
