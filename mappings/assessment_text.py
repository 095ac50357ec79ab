"""An assessment as plain text, for a terminal."""

import textwrap
from collections.abc import Iterator
from functools import lru_cache

from scoring import wording
from scoring.assessment import Assessment, NoduleAssessment, Score
from scoring.facts import Facts
from scoring.guidelines import GUIDELINES
from scoring.models import MODELS, about
from scoring.unfitted import measurements
from scoring.vocabulary import INPUTS, MASK_SIZE, SPECS

WIDTH = 100
_MARGIN = 14
_NAME_WIDTH = max(len(model.name) for model in MODELS.values()) + 2
_GROWTH = ("growth_mm", "doubling_time_days")


def printable(text: str) -> str:
    """One line without control characters, with which a file could rewrite the screen."""
    return text if text.isprintable() else "".join(it if it.isprintable() else " " for it in text)


def assessment_text(assessment: Assessment) -> str:
    lines = [f"Patient {assessment.patient}, as of {assessment.as_of}"]
    for report in assessment.unread_reports:
        lines += _field("NOT READ", f"{report.reference}: {report.quote}")
    if assessment.unread:
        lines += _field("NOT READ", ", ".join(assessment.unread))
    if not assessment.nodules:
        refused = any(problem.refused for problem in assessment.problems)
        is_open = refused or assessment.unread or assessment.unread_reports
        lines.append(
            "  Not all could be read, so a nodule is not ruled out."
            if is_open
            else "  No lung nodule was found in what was given."
        )
    for nodule in assessment.nodules:
        scanned = f"scanned {nodule.scanned}" if nodule.scanned else "scan date unknown"
        lines += ["", f"  {wording.nodule_name(nodule)}, {scanned}"]
        label_before = None
        for label, text in (*_advice(nodule), *_models(nodule), *_basis(nodule)):
            lines += _field("" if label == label_before else label, text)
            label_before = label
    return "\n".join(map(printable, lines)) + "\n"


@lru_cache(maxsize=512)  # wrapping is slow, and rules and assumptions repeat from row to row
def _field(label: str, text: str) -> tuple[str, ...]:
    start = f"  {label}".ljust(_MARGIN)
    if len(text) <= WIDTH - _MARGIN:
        return (start + text,)
    indent = " " * (_MARGIN + len(text) - len(text.lstrip()))
    lines = textwrap.wrap(
        text, WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )
    return tuple(lines)


def _advice(nodule: NoduleAssessment) -> Iterator[tuple[str, str]]:
    advice = nodule.recommendation
    if nodule.headline:
        score = nodule.scores[nodule.headline]
        yield "Risk", f"{wording.risk(score)} ({about(nodule.headline, score).name})"
    else:
        yield "Risk", f"Not scored. {nodule.scores['brock'].reason}"
    step = wording.steps(advice.actions, advice.months)
    yield "Next step", step[0].upper() + step[1:] + (f"; due by {advice.due}" if advice.due else "")
    category = f", category {advice.category}" if advice.category else ""
    yield "Rule", f"{GUIDELINES[advice.guideline].name}{category}. {advice.rule}"
    yield from (("Or else", alternative) for alternative in advice.alternatives)
    yield from (("Note", note) for note in advice.notes)
    if nodule.question:
        yield "Question", nodule.question.text
    if nodule.from_text:
        quotes = (source.quote for fact in nodule.facts.values() for source in fact.sources)
        yield from (("Report", f'"{quote}"') for quote in dict.fromkeys(quotes) if quote)


def _models(nodule: NoduleAssessment) -> Iterator[tuple[str, str]]:
    """Those that policy shows come first, with their caveats; then the others that apply.

    A site's own model is listed even if it has only a reason.
    """
    others = [name for name, score in nodule.scores.items() if not score.reason or score.about]
    for name in dict.fromkeys((*nodule.shown, *others)):
        score = nodule.scores[name]
        remark = "headline" if name == nodule.headline else ""
        if name in nodule.shown:
            remark = "; ".join(filter(None, (remark, _threshold(name, score))))
        title = f"{about(name, score).name}  "
        yield "Models", f"{title:{_NAME_WIDTH}}{wording.risk(score)}  {remark}".strip()
        if score.reason and score.low is not None:
            yield "Models", f"  EXCLUDED, and computed only on request: {score.reason}"
        if name in nodule.shown:
            yield from (("Models", f"  {caveat}") for caveat in score.caveats)


def _threshold(name: str, score: Score) -> str:
    thresholds = about(name, score).thresholds
    passed = [it for it in thresholds if (score.low or 0) > it[0] and not score.reason]
    return f"its paper, above {passed[-1][0]:.0%}: {passed[-1][1]}" if passed else ""


def _basis(nodule: NoduleAssessment) -> Iterator[tuple[str, str]]:
    facts = nodule.patient_facts | nodule.facts
    for label, state in (("Recorded", "recorded"), ("Assumed", "assumed"), ("Unknown", "unknown")):
        names = [it for it in (*INPUTS, *_GROWTH) if it in facts and facts[it].state == state]
        if names:
            yield label, _listed(names, facts)
    if MASK_SIZE in facts:
        yield "Measured", "; ".join(f"{label} {value}" for label, value in measurements(nodule))


def _listed(names: list[str], facts: Facts) -> str:
    absent = [name for name in names if facts[name].value is False]
    parts = [_stated(name, facts) for name in names if name not in absent]
    if absent:
        parts.append(f"absent: {', '.join(map(_label, absent))}")
    return "; ".join(parts)


def _stated(name: str, facts: Facts) -> str:
    fact = facts[name]
    if fact.value is True or (fact.value is None and not fact.within):
        return _label(name)
    return f"{_label(name)} {wording.fact_value(name, fact)}"


def _label(name: str) -> str:
    label = SPECS[name].label
    return label if label[1].isupper() else label[0].lower() + label[1:]
