"""What a clinician can save, each as a function from a posted form to corrections."""

import datetime as dt
from collections.abc import Callable

from cds_service.assessing import latest_day
from cds_service.pages import edits, form
from cds_service.pages.view import View
from mappings.tables.cells import read_date
from mappings.tables.errors import RowError
from scoring.assessment import NoduleAssessment
from scoring.chart import Correction, Finding
from scoring.facts import Facts, ends_of, recorded
from scoring.vocabulary import CLOSURES, INPUTS

MOST_COMMENT = 300
_DESCRIBING = ("long_axis_mm", "short_axis_mm", "solid_part_mm", "composition", "lobe")


class CannotSaveError(Exception):
    """Its message is for the clinician, and says what to do."""


def corrections_of(
    posted: form.Typed, view: View, nodule: NoduleAssessment | None, user: str
) -> list[Correction]:
    """Signed by the user. Raises CannotSaveError."""
    act = posted.get("act", "")
    if view.recorded.stale:
        raise CannotSaveError("The chart could not be read completely. Try again later.")
    if act in _ON_THE_CHART:
        made = _ON_THE_CHART[act](posted, view)
    elif act in _ON_A_NODULE and nodule:
        made = _ON_A_NODULE[act](posted, view, nodule)
    else:
        raise CannotSaveError("The form names nothing that can be saved.")
    standing = view.standing
    return [standing.signed(it, user, view.now.date()) for it in made]


def _save(posted: form.Typed, view: View, nodule: NoduleAssessment) -> list[Correction]:
    """The changed inputs. Signing for them confirms the rest of a report's reading."""
    edited = edits.read(posted, view, nodule)
    if edited.errors:
        raise CannotSaveError("Check the inputs.")
    confirmation = [Correction(findings=nodule.findings, act="confirm")] * nodule.from_text
    if not edited.corrections and not confirmation:
        raise CannotSaveError("No input was changed.")
    return edited.corrections + confirmation


def _add(posted: form.Typed, view: View) -> list[Correction]:
    finding = _finding(posted, view)
    added = [Correction(act="add", added=finding, links={finding.id: finding.id})]
    if len(view.supposing(added).nodules) <= len(view.recorded.assessment.nodules):
        raise CannotSaveError(
            "That scan already shows such a nodule. Correct it, or raise its nodule count."
        )
    return added


def _scan(posted: form.Typed, view: View, nodule: NoduleAssessment) -> list[Correction]:
    finding = _finding(posted, view)
    if finding.at and finding.at.date() in _days(view, nodule):
        raise CannotSaveError("The nodule already has a scan on that day. Correct its size.")
    links = dict.fromkeys((*nodule.findings, finding.id), nodule.id)
    return [Correction(act="add", added=finding, links=links, comment=comment_of(posted))]


def _resize(posted: form.Typed, view: View, nodule: NoduleAssessment) -> list[Correction]:
    scan = chosen_of(posted, nodule.findings)
    sized = [Correction(name, fact, (scan,)) for name, fact in _described(posted).items()]
    return edits.keeping_its_scans(sized, view, nodule)[0]


def _link(posted: form.Typed, view: View, nodule: NoduleAssessment) -> list[Correction]:
    others = {it.id: it for it in linkable(view, nodule)}
    other = others[chosen_of(posted, tuple(others))]
    first, second = sorted((nodule, other), key=lambda it: min(_days(view, it)))
    return [Correction(act="link", links=dict.fromkeys(first.findings + second.findings, first.id))]


def _unlink(posted: form.Typed, _view: View, nodule: NoduleAssessment) -> list[Correction]:
    """From the chosen scan on, it is another nodule. The part that gave it its id keeps that."""
    split = nodule.findings.index(chosen_of(posted, nodule.findings[1:]))
    links = {
        finding: nodule.id if nodule.id in part else part[0]
        for part in (nodule.findings[:split], nodule.findings[split:])
        for finding in part
    }
    return [Correction(findings=(nodule.findings[split],), act="unlink", links=links)]


def _reject(posted: form.Typed, _view: View, nodule: NoduleAssessment) -> list[Correction]:
    if not comment_of(posted):
        raise CannotSaveError("Say why it is not a nodule.")
    return [Correction(findings=nodule.findings, act="reject", comment=comment_of(posted))]


def _close(posted: form.Typed, _view: View, nodule: NoduleAssessment) -> list[Correction]:
    reason, comment = chosen_of(posted, tuple(CLOSURES)), comment_of(posted)
    if reason == "other" and not comment:
        raise CannotSaveError("Give the reason in the comment.")
    return [Correction("closed", recorded(reason), nodule.findings, "close", comment=comment)]


def _reopen(_posted: form.Typed, view: View, nodule: NoduleAssessment) -> list[Correction]:
    return [
        Correction(act="withdraw", withdraws=number)
        for number, it in view.standing.by_number.items()
        if it.act == "close" and set(it.findings) & set(nodule.findings)
    ]


def _withdraw(posted: form.Typed, view: View) -> list[Correction]:
    number = chosen_of(posted, tuple(map(str, view.standing.by_number)))
    return [Correction(act="withdraw", withdraws=int(number))]


def linkable(view: View, nodule: NoduleAssessment) -> list[NoduleAssessment]:
    """Two nodules that one scan shows side by side are not one."""
    days = _days(view, nodule)
    return [it for it in view.recorded.assessment.nodules if days.isdisjoint(_days(view, it))]


def _days(view: View, nodule: NoduleAssessment) -> set[dt.date]:
    return {view.scan_days.get(it) or dt.date.min for it in nodule.findings}


def _finding(posted: form.Typed, view: View) -> Finding:
    try:
        day = read_date("date", posted.get("date"))
    except RowError:
        day = None
    if day is None or day > latest_day(view.now):
        raise CannotSaveError("Give the date of the scan. It cannot be in the future.")
    name = f"correction-{len(view.corrections) + 1}"
    return Finding(name, name, dt.datetime.combine(day, dt.time(12), dt.UTC), _described(posted))


def _described(posted: form.Typed) -> Facts:
    facts, errors = form.read({name: posted.get(name, "") for name in _DESCRIBING})
    if errors:
        raise CannotSaveError(" ".join(f"{INPUTS[it].label} {errors[it]}." for it in errors))
    if not ends_of(facts.get("long_axis_mm")):
        raise CannotSaveError("Give the long axis.")
    return facts


def chosen_of(posted: form.Typed, choices: tuple[str, ...]) -> str:
    if posted.get("choice") not in choices:
        raise CannotSaveError("Choose from the list.")
    return posted["choice"]


def comment_of(posted: form.Typed) -> str:
    text = "".join(it if it.isprintable() else " " for it in posted.get("comment", ""))
    if len(text) > MOST_COMMENT:
        raise CannotSaveError(f"Keep the comment to {MOST_COMMENT} characters.")
    return text.strip()


_ON_THE_CHART: dict[str, Callable[[form.Typed, View], list[Correction]]] = {
    "add": _add,
    "withdraw": _withdraw,
}
_ON_A_NODULE: dict[str, Callable[[form.Typed, View, NoduleAssessment], list[Correction]]] = {
    "save": _save,
    "scan": _scan,
    "resize": _resize,
    "link": _link,
    "unlink": _unlink,
    "reject": _reject,
    "close": _close,
    "reopen": _reopen,
}
