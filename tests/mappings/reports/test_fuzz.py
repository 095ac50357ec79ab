"""Whatever the text, the reader returns, and every fact is plausible and quotes its source."""

import datetime as dt
import random
import re

import pytest

from benchmarks.reports.accuracy import load
from mappings.reports.phrases import entries
from mappings.reports.reader import Reading, read_report
from scoring.facts import Source
from scoring.vocabulary import check, check_sizes
from tests.mappings.reports.texts import HOSTILE, LABELLED, repeated

SOURCE = Source("DiagnosticReport/fuzz", date=dt.date(2024, 6, 20))
TEXTS = [report["text"] for report in load(LABELLED)]
PIECES = [piece for text in TEXTS for piece in re.findall(r"\S+\s*", text)]
PHRASES = [" ".join(words) + " " for words, _ in entries("lesions", "signs", "grammar", "headings")]
ODD = ["0 mm ", "999999 cm ", "0/0/0000 ", "31/2/2020 ", "٣ mm ", "\0", "|", "\t", ": ", "\n", "0 "]


def assert_sound(text):
    reading = read_report(text, SOURCE)
    if (skimmed := read_report(text, SOURCE, skim=True)) != reading:
        assert not reading.nodules, text
        assert "reported_category" not in reading.exam_facts, text
        assert skimmed == Reading(unread=reading.unread, date=reading.date), text
    for facts in (*reading.nodules, reading.exam_facts, reading.patient_facts):
        for name, fact in facts.items():
            assert all(source.quote for source in fact.sources), text
            assert fact.sources, text
            assert (fact.value is None) == (fact.state == "unknown"), text
            for value in fact.within or {fact.value} - {None}:
                check(name, value)
        check_sizes({name: it.value for name, it in facts.items() if name.endswith("_mm")})


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_words(seed):
    rng = random.Random(seed)
    for _ in range(300):
        pools = rng.choices((PIECES, PHRASES, ODD), (8, 3, 1), k=rng.randint(1, 80))
        assert_sound("The lung nodule " + "".join(rng.choice(pool) for pool in pools))


@pytest.mark.parametrize("seed", range(4))
def test_damaged_reports(seed):
    rng = random.Random(seed)
    for _ in range(300):
        pieces = re.findall(r"\S+\s*", rng.choice(TEXTS) + rng.choice(TEXTS))
        for _ in range(rng.randint(1, 12)):
            pieces[rng.randrange(len(pieces))] = rng.choice(
                rng.choice((PIECES, PHRASES, ODD, [""]))
            )
        assert_sound("".join(pieces))


def test_skimming_misses_no_way_of_naming_a_lesion():
    for words, (kind, _) in entries("lesions"):
        if kind == "lesion":
            assert_sound(
                f"Findings: The heart is normal. A discrete “{' '.join(words)}” in the RUL."
            )


def test_skimming_stops_at_a_clear_report_but_not_at_its_category():
    text = "Findings: There is no nodule. There is emphysema."
    assert read_report(text, SOURCE).patient_facts
    assert not read_report(text, SOURCE, skim=True).patient_facts
    assert read_report(f"{text} Lung-RADS 4A.", SOURCE, skim=True).exam_facts


@pytest.mark.parametrize("unit", HOSTILE)
def test_hostile_text(unit):
    assert_sound(repeated(unit, 5000))
