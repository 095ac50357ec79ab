"""The one function behind every interface: a chart in, risk and advice out."""

import datetime as dt
from collections.abc import Sequence

from scoring.advising.decision import decide
from scoring.advising.question import ask
from scoring.advising.recommendation import outdated, recommend
from scoring.assessment import Assessment, Measurement, NoduleAssessment
from scoring.chart import Chart, Correction, Finding, Measured
from scoring.completion import complete_patient
from scoring.corrections import Standing, closed
from scoring.facts import Facts, ends_of, number_of, recorded, value_of
from scoring.guidelines.advice import UNREQUIRED
from scoring.guidelines.lung_rads import LUNG_RADS
from scoring.policy import Policy
from scoring.radiomics import measured_facts
from scoring.series.description import describe
from scoring.series.exams import exams_of
from scoring.series.joining import join
from scoring.series.matching import size_of
from scoring.series.tracking import Nodule, track


def assess(
    chart: Chart, corrections: Sequence[Correction], policy: Policy, as_of: dt.date
) -> Assessment:
    standing = Standing(chart, corrections, as_of)
    findings = [it for it in standing.findings if it.at is None or it.at.date() <= as_of]

    nodules = track(exams_of(findings, standing))
    masks, unjoined = join(chart.measured, nodules, findings) if chart.measured else ({}, [])

    def patient_on(day: dt.date) -> Facts:
        return complete_patient(standing.patient_on(day), chart.unread)

    def judge(nodule: Nodule, verdict: Facts) -> NoduleAssessment:
        scanned = nodule.latest.at.date() if nodule.latest.at else None
        patient = patient_on(scanned or as_of)
        return _assess_nodule(nodule, patient, verdict, masks.get(nodule.id), policy, as_of)

    pairs = [(judge(nodule, {}), nodule) for nodule in nodules]
    pairs.sort(key=lambda pair: _suspicion(pair[0]))
    # The radiologist's verdict on an exam belongs to its most suspicious nodule.
    results, claimed = [], set()
    for result, nodule in pairs:
        first = nodule.exam.verdict and id(nodule.exam) not in claimed
        owns_verdict = first and not _overtaken(nodule, [it for _, it in pairs])
        claimed.add(id(nodule.exam))
        results.append(judge(nodule, nodule.exam.verdict) if owns_verdict else result)
    # Only now, or closing a nodule would pass its verdict on to another.
    results = sorted(map(closed, results), key=_suspicion)

    return Assessment(
        chart.patient,
        as_of,
        results[0].patient_facts if results else patient_on(as_of),
        tuple(results),
        chart.unread,
        chart.unread_reports,
        (*chart.problems, *unjoined),
    )


def _overtaken(nodule: Nodule, nodules: list[Nodule]) -> bool:
    """Whether its exam's verdict may be about a nodule as large that has been seen again since."""
    of_exam = {finding.id for finding in nodule.exam.findings}
    size = size_of(nodule.latest.facts) or (0, 0)
    return any(
        (size_of(finding.facts) or size)[1] >= size[1]
        for other in nodules
        if other.exam is not nodule.exam
        for finding in other.findings
        if finding.id in of_exam
    )


def _assess_nodule(
    nodule: Nodule,
    patient: Facts,
    verdict: Facts,
    mask: Measured | None,
    policy: Policy,
    as_of: dt.date,
) -> NoduleAssessment:
    screening = value_of(nodule.latest.facts, "setting") == "screening"
    guideline = LUNG_RADS.id if screening else policy.guideline
    facts = verdict | describe(nodule, with_category=guideline == LUNG_RADS.id)
    if mask or policy.models:
        facts = measured_facts(mask, policy.models) | facts
    scanned = nodule.latest.at.date() if nodule.latest.at else None

    decision = decide(patient | facts, guideline, policy)
    recommendation = recommend(decision, guideline, policy, scanned)
    unfinished = recommendation.actions and recommendation.actions[0] not in UNREQUIRED
    if unfinished and scanned and (as_of - scanned).days > policy.outdated_days:
        facts["outdated"] = recorded(True)
        decision = decide(patient | facts, guideline, policy)
        recommendation, question = outdated(recommendation), None
    else:
        question = ask(decision, guideline, policy)

    latest = nodule.latest.finding
    return NoduleAssessment(
        nodule.id,
        scanned,
        facts,
        patient,
        decision.risk.scores,
        decision.risk.headline,
        decision.risk.shown,
        recommendation,
        question,
        tuple(finding.id for finding in nodule.findings),
        tuple(
            Measurement(
                scan.finding.id if scan.finding else None,
                scan.at and scan.at.date(),
                number_of(scan.facts, "long_axis_mm"),
                number_of(scan.facts, "volume_mm3"),
            )
            for scan in nodule.scans
        ),
        latest is not None and _rests_on_text(latest) and not latest.confirmed,
    )


def _rests_on_text(finding: Finding) -> bool:
    """Also a coded finding whose size was only given in words."""
    size = finding.facts.get("long_axis_mm")
    return finding.origin == "text" or bool(size and any(it.quote for it in size.sources))


def _suspicion(nodule: NoduleAssessment) -> tuple[float, float, float, str]:
    """Sorts the most suspicious first: by its step, then its risk, and only then its size."""
    risk = nodule.scores[nodule.headline].high if nodule.headline else None
    size = ends_of(nodule.facts["long_axis_mm"]) or (0, 0)
    return -nodule.recommendation.urgency, -(risk or 0), -size[1], nodule.id
