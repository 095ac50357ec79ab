"""No chart gives a card that breaks the specification, or in which its text becomes markup."""

import random

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from cds_service.hooks.markdown import plain
from tests.cds_service.hooks.records import (
    CODES,
    diagnosis,
    dictated,
    done,
    draft,
    never_smoker,
    ordered,
    scan,
    smoker,
)  # fmt: skip

MARKUP = [
    "<b>EVIL</b>", "<img src=x>", "[EVIL](x)", "![EVIL](x)", "**EVIL**", "_EVIL_", "`EVIL`",
    "~~EVIL~~", "https://example.invalid", "www.example.invalid", "a@example.invalid", "<!--",
    "\n# EVIL", "\n\n- EVIL", "\r> EVIL", "\n===", "| EVIL |", "\\", "&lt;", "&#64;", "[^1]",
    "\u202e", "\x00", " ", "*", "ftp://example.invalid", "mailto:a@example.invalid",
]  # fmt: skip
OUR_TAGS = {"p", "strong", "ul", "li", "blockquote", "table", "thead", "tbody", "tr", "th", "td"}


def rendered(markdown):
    """By GitHub's own renderer, with HTML let through."""
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
    assert "<!--" not in html
    return LexborHTMLParser(html).body


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), max_size=6).map("".join))
def test_escaped_text_renders_as_text(text):
    body = rendered(f"| a | b |\n| --- | --- |\n| x {plain(text)} | y |")
    assert [it.tag for it in body.css("tbody *")] == ["tr", "td", "td"]
    assert body.css("td")[1].text() == "y"


def any_chart(rng):
    def evil():
        return "".join(rng.choices(MARKUP, k=3))

    chart = rng.choice([smoker(), never_smoker(), smoker()[:1], smoker(None), never_smoker("2010")])
    for day in rng.sample([-2500, -800, -400, -100, -40, -5], rng.randint(1, 3)):
        sizes = rng.choices([3, 5.5, 7, 9, 14.25, 28, 45, 900], k=rng.randint(1, 2))
        if rng.random() < 0.4:
            said = rng.choice([f"{sizes[0]} mm", "tiny", "new", "sub-5 mm"])
            aside = " ".join(evil().split())
            chart += dictated(day, f"FINDINGS: A {said} nodule in the right upper lobe {aside}.")
            continue
        composition = rng.choice(["solid", "part-solid", "ground-glass", None])
        margin = rng.choice(["spiculated", None])
        found = scan(
            day, *sizes, screening=rng.random() < 0.25, composition=composition, margin=margin
        )
        if rng.random() < 0.5:
            found[1]["id"] = evil()
            found[-1].pop("result")
        if rng.random() < 0.2:
            found[1]["component"][0]["valueQuantity"] |= {"code": evil(), "unit": evil()}
        chart += found
    kinds, day = [*CODES][:8], rng.randint(-300, 0)
    extras = [
        done(rng.choice(kinds), day),
        ordered(rng.choice(kinds), day, rng.choice([None, 30, 400])),
        diagnosis(rng.choice(["C18.9", "J43.9", "R91.1", "Z85.3"]), day, display=evil()),
    ]
    return chart + [it for extra in extras if rng.random() < 0.3 for it in extra]


def as_patient(value, name):
    if isinstance(value, dict):
        return {key: as_patient(it, name) for key, it in value.items()}
    if isinstance(value, list):
        return [as_patient(it, name) for it in value]
    return value.replace("jane-doe", name) if isinstance(value, str) else value


@pytest.mark.anyio
async def test_any_chart(clinic_with):
    clinic, cards = await clinic_with(), []
    for seed in range(150):
        rng, clinic.patient = random.Random(seed), f"seed-{seed}"
        chart = as_patient(any_chart(rng), clinic.patient)
        clinic.ehr.resources.clear()
        clinic.ehr.add(*chart)
        order = draft(rng.choice([*CODES][:6]), rng.choice([None, 90, 700]))
        cards += [await clinic.view(), await clinic.order(as_patient(order, clinic.patient))]
    cards = [it for it in cards if it]
    for card in cards:
        body = rendered(card["detail"])
        assert {it.tag for it in body.css("body *")} <= OUR_TAGS, card["detail"]
        assert not any("EVIL" in it.text() for it in body.css("strong")), card["detail"]
        assert not any(it.text().strip().startswith("EVIL") for it in body.css("li, td, p"))
        assert len(body.css("table")) == 1
        assert "EVIL" not in card["summary"]
        assert card["summary"].count(". ") >= 1
    assert sum("EVIL" in it["detail"] for it in cards) > 20
