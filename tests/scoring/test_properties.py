"""What must hold for any chart, tried on seeded random ones over the whole vocabulary."""

import datetime as dt
import random

import msgspec
import pytest
from msgspec.structs import replace

from scoring.assessment import Assessment
from scoring.chart import Cancer, Chart, Finding, SmokingRecord, Span
from scoring.facts import Source, recorded, unknown
from scoring.identity import digest
from scoring.policy import Policy
from scoring.vocabulary import ACTIONS, INPUTS, LOBES, NODULE, PATIENT
from tests.scoring.cases import BTS, FLEISCHNER, LUNG_RADS, NOON, TODAY, nodule, row, run

GUIDELINES = (FLEISCHNER, LUNG_RADS, BTS)
COMMON = ("long_axis_mm", "lobe", "composition", "age", "sex", "smoking")
SEEDS = range(300)


def any_value(rng, name):
    spec = INPUTS[name]
    if spec.kind in ("flag", "choice"):
        return rng.choice(spec.probes)
    if rng.random() < 0.05:
        return rng.choice(spec.limits)
    low, high = (spec.probes[0], spec.probes[-1]) if spec.probes else (1, 60)
    return round(rng.uniform(low, high), 0 if spec.kind == "count" else 1)


def any_fact(rng, name):
    roll = rng.random()
    if roll < 0.75:
        return recorded(any_value(rng, name))
    ends = tuple(sorted({any_value(rng, name), any_value(rng, name)}))
    return unknown(within=ends if roll < 0.9 and len(ends) == 2 else ())


def any_facts(rng, names):
    density = rng.choice((0.03, 0.1, 0.3))
    chosen = [name for name in names if rng.random() < (0.8 if name in COMMON else density)]
    return {name: any_fact(rng, name) for name in chosen}


def any_chart(seed):
    rng = random.Random(seed)

    def span():
        first = TODAY - dt.timedelta(days=rng.randrange(-100, 9000))
        return rng.choice((None, Span(first, first + dt.timedelta(days=rng.choice((0, 364))))))

    def source(number):
        when = span()
        return Source(f"Observation/{number}", date=when and when.first)

    def finding(number):
        days = rng.choice((None, 0, 0, 30, 95, 200, 370, 800, 2000))
        return Finding(
            f"f{number}",
            f"exam{days}",
            None if days is None else NOON - dt.timedelta(days=days),
            any_facts(rng, NODULE),
            rng.choice(("coded", "coded", "preliminary", "text", "text", "mention")),
            rng.choice(((), (), (), ("x",), ("y",))),
            any_facts(rng, ("reported_category", "reported_action", "reported_months")),
            rng.random() < 0.85,
        )

    statuses, sites = (None, "never", "former", "current"), ("lung", "extrathoracic", "unstated")
    return Chart(
        "p1",
        any_facts(rng, PATIENT),
        span(),
        tuple(
            SmokingRecord(source(it), rng.choice(statuses), any_fact(rng, "pack_years"), span())
            for it in range(rng.randrange(3))
        ),
        tuple(Cancer(source(it), rng.choice(sites), span()) for it in range(rng.choice((0, 0, 2)))),
        tuple(finding(it) for it in range(rng.randrange(1, 7))),
        tuple(it for it in ("smoking", "conditions", "family") if rng.random() < 0.15),
    )


def digests(assessment):
    return [digest("site", assessment.patient, it, Policy()) for it in assessment.nodules]


def test_any_chart_gets_sound_scores_and_advice():
    for seed in SEEDS:
        for found in run(any_chart(seed), GUIDELINES[seed % 3]).nodules:
            advice = found.recommendation
            assert len(set(advice.actions) & set(ACTIONS)) == len(advice.actions), seed
            assert advice.actions or found.question.fact == "long_axis_mm", seed
            assert not found.question or found.question.fact in INPUTS, seed
            assert not advice.months or 0 <= advice.months[0] <= advice.months[1], seed
            for score in found.scores.values():
                assert score.reason or 0 <= score.low <= score.high <= 1, seed
                assert score.probability is None or score.low == score.probability == score.high


def test_order_and_duplicates_change_nothing():
    for seed in SEEDS[::2]:
        chart, rng = any_chart(seed), random.Random(seed)
        mixed = {
            part: tuple(rng.sample(records * 2, len(records) * 2))
            for part in ("findings", "smoking", "cancers")
            if (records := getattr(chart, part))
        }
        guideline = GUIDELINES[seed % 3]
        assert run(replace(chart, **mixed), guideline) == run(chart, guideline), seed


def test_charts_and_assessments_survive_json():
    for seed in SEEDS[::3]:
        chart = any_chart(seed)
        result = run(chart)
        stored = msgspec.json.decode(msgspec.json.encode(result), type=Assessment)
        again = run(msgspec.json.decode(msgspec.json.encode(chart), type=Chart))
        assert stored == again == result, seed
        assert digests(stored) == digests(again) == digests(result), seed


@pytest.mark.parametrize("guideline", GUIDELINES)
def test_an_answer_lands_inside_the_range_and_supports_any_invasive_step(guideline):
    for seed in SEEDS:
        rng = random.Random(seed)
        size = rng.randrange(4, 31)
        known = {name: any_value(rng, name) for name in ("sex", "spiculated", "emphysema")}
        known |= {"smoking": rng.choice(("current", "former")), "lobe": rng.choice(LOBES)}
        known["pack_years"] = rng.randrange(100)
        known["years_since_quit"] = rng.randrange(50) if known["smoking"] == "former" else 0
        known |= rng.choice(({}, {"suv_max": rng.randrange(41) / 2}))
        known |= rng.choice(({}, {}, {"composition": "part-solid", "solid_part_mm": size / 2}))
        known["age"] = rng.randrange(35, 101)
        hidden = dict.fromkeys(rng.sample(sorted(known), 2))
        full = nodule(size, guideline, **known)
        open_ = nodule((size - 1, size) if seed % 2 else size, guideline, **known | hidden)
        for name, score in full.scores.items():
            if score.probability is not None:
                ends = open_.scores[name]
                assert ends.low - 1e-12 <= score.probability <= ends.high + 1e-12, (seed, name)
        invasive = {"biopsy", "resection"}
        if invasive & set(open_.recommendation.actions):
            assert invasive & set(full.recommendation.actions), seed


def test_the_digest_ignores_sources_and_today_s_date():
    chart = row(12, age=(59, 60))
    finding = chart.findings[0]
    sourced = {
        name: recorded(it.value, Source("Observation/other")) for name, it in finding.facts.items()
    }
    other = replace(chart, findings=(replace(finding, facts=sourced),))
    later = TODAY + dt.timedelta(days=200)
    assert digests(run(chart)) == digests(run(other, as_of=later))
    assert digests(run(chart)) == digests(run(row(12.0, age=(59.0, 60.0))))


def test_the_digest_tells_values_states_sites_patients_and_policies_apart():
    usual = nodule(12)
    found = {
        digest("site", "p1", usual, Policy()),
        digest("other", "p1", usual, Policy()),
        digest("site", "p2", usual, Policy()),
        digest("site", "p1", usual, Policy(work_up_days=14)),
        digest("site", "p1", nodule(13), Policy()),
        digest("site", "p1", nodule(12, spiculated=False), Policy()),
    }
    assert len(found) == 6
