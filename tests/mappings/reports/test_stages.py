"""Each stage on its own."""

import pytest

from mappings.reports.clauses import clauses_of
from mappings.reports.measurements import measurements_of
from mappings.reports.phrases import entries, load, spellings
from mappings.reports.sections import sections_of
from mappings.reports.sentences import sentences_of
from mappings.reports.terms import terms_of, words_of
from scoring.vocabulary import ACTIONS, LOBES, NODULE


def test_a_pattern_stands_for_each_choice():
    assert set(spellings("a|b c?")) == {("a", "c"), ("a",), ("b", "c"), ("b",)}


def test_every_phrase_can_be_matched():
    for words, _ in entries("lesions", "places", "signs", "grammar", "exam", "headings"):
        assert tuple(words_of(" ".join(words))) == words


def test_the_vocabulary_uses_the_names_of_facts():
    assert load("signs").keys() <= NODULE.keys()
    assert load("exam")["action"].keys() <= set(ACTIONS)
    for kind in ("lobe", "zone", "side"):
        assert {lobe for key in load("places")[kind] for lobe in key.split()} <= set(LOBES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is 1.5 cm. Scar vs. nodule.", ["It is 1.5 cm.", "Scar vs. nodule."]),
        ("A nodule of 8\nmm is seen.", ["A nodule of 8\nmm is seen."]),
        ("1. A nodule\n2. A scar", ["A nodule", "A scar"]),
    ],
)
def test_sentences(text, expected):
    assert [sentence.text for sentence in sentences_of(text)] == expected


def test_a_table_row_is_reworded_and_quoted_as_written():
    (row,) = sentences_of("Lobe | Size (mm)\nRUL | 6")
    assert (row.text, row.quote) == ("a nodule, Lobe: RUL, Size: 6 mm", "RUL | 6")


def test_sections():
    text = "History: Cough.\nFindings:\nLungs: Clear.\nThyroid: Normal.\nImpression: Normal."
    sections = [it for it in sections_of(sentences_of(text)) if it.sentences]
    assert [(it.kind, it.site) for it in sections] == [
        ("history", ""),
        ("part", "lung"),
        ("part", "nodular"),
        ("impression", ""),
    ]


def test_each_thing_keeps_its_own_size():
    clauses = clauses_of(terms_of("nodule of 4 mm, and a cyst of 2 cm"))
    assert [
        (it.subject.kind, [term.value.mm for term in it.terms if term.kind == "size"])
        for it in clauses
    ] == [("lesion", [(4,)]), ("other", [(20,)])]


def test_measurements_have_a_part_and_a_time():
    terms = terms_of("nodule 12 mm (previously 9 mm) with a 4 mm solid component, 2 cm from pleura")
    assert [(it.term.value.mm, it.part, it.when) for it in measurements_of(terms)] == [
        ((12,), "whole", "now"),
        ((9,), "whole", "earlier"),
        ((4,), "solid", "now"),
    ]
