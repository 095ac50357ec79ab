"""Monthly rates, arranged for the auditors' charts."""

from collections import Counter
from typing import NamedTuple

from cds_service.audit.rates import Rate
from cds_service.hooks.reasons import REASONS

_REASON = "overridden: "
_MONTHLY = {
    "alerts": ("Alert rate", "Cards that interrupted, of all hook calls"),
    "overridden": ("Override rate", "Cards that were overridden, of all cards"),
    "cards": ("Card rate", "Cards of any kind, of all hook calls"),
    "accepted": ("Acceptance rate", "Cards that were accepted, of all cards"),
}


class Bar(NamedTuple):
    label: str
    number: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.number / self.total


class Chart(NamedTuple):
    title: str
    about: str
    bars: list[Bar]

    @property
    def whole(self) -> Bar:
        return Bar("", sum(it.number for it in self.bars), sum(it.total for it in self.bars))

    @property
    def scale(self) -> int:
        """The percentage at a bar's full length. Alerts are often too rare to see on 100."""
        highest = max((it.percent for it in self.bars), default=0)
        return 10 if 0 < highest <= 10 else 100


def monthly(rates: list[Rate]) -> list[Chart]:
    return [
        Chart(*words, [Bar(it.month, it.number, it.total) for it in rates if it.measure == measure])
        for measure, words in _MONTHLY.items()
    ]


def reasons(rates: list[Rate]) -> Chart:
    names = {str(code): text for code, text in REASONS.items()}
    counts = Counter[str]()
    for it in rates:
        if it.measure.startswith(_REASON):
            counts[names.get(it.measure.removeprefix(_REASON), "No reason given")] += it.number
    bars = [Bar(name, number, counts.total()) for name, number in counts.most_common()]
    return Chart("Why cards were overridden", "Of all overrides in the period", bars)
