"""The part of a card that lets a clinician check it: models, inputs, sources and contributions."""

from functools import lru_cache

from cds_service.hooks.markdown import plain, table
from scoring import wording
from scoring.assessment import About, NoduleAssessment
from scoring.care import day_in_words
from scoring.facts import Fact
from scoring.models import about
from scoring.models.imaging import UNFITTED
from scoring.vocabulary import MASK_SIZE, SPECS

MAX_QUOTE_CHARS = 400
MAX_SOURCES = 2  # of one input: a change of size has two
_UNSOURCED = {"assumed": "assumed", "unknown": "not recorded", "recorded": "derived"}
# What guidelines act on beside the models' inputs. Shown where the record has them.
_ALSO_SHOWN = (
    "long_axis_mm", "short_axis_mm", "volume_mm3", "solid_part_mm", "composition", "lobe",
    "calcification", "fat", "perifissural", "new", "reported_change", "prior_long_axis_mm",
    "prior_volume_mm3", "days_since_prior", "doubling_time_days", "suv_max", "fdg_uptake",
    "prior_category", "reported_category", "age", "smoking", "pack_years", "emphysema",
    "fibrosis", "family_lung_cancer", "carcinogen_exposure", "cancer_active", "immunocompromised",
)  # fmt: skip


def quotes(nodule: NoduleAssessment) -> list[str]:
    """The report's own words on the nodule's size, or else on the nodule."""
    facts = nodule.facts
    check = "; read by software, so check it" * nodule.from_text
    for fact in (facts["long_axis_mm"], facts["lobe"], *facts.values()):
        for source in fact.sources:
            if source.quote:
                cut = "…" * (len(source.quote) > MAX_QUOTE_CHARS)
                return [
                    f'> "{plain(source.quote[:MAX_QUOTE_CHARS])}{cut}" '
                    f"(report of {day_in_words(source.date)}{check})"
                ]
    return []


def models(nodule: NoduleAssessment) -> list[str]:
    lines = []
    for name in nodule.shown:
        score = nodule.scores[name]
        model = about(name, score)
        role = " (headline)" if name == nodule.headline else ""
        text = _small_print(model, score.caveats)
        text = plain(text) if score.about else text  # it holds the site's own words
        lines.append(f"- **{model.name} {plain(wording.risk(score))}**{role}. {text}")
    # A site would wonder where its own model is, once the scan has been measured.
    for name, score in nodule.scores.items() if MASK_SIZE in nodule.facts else ():
        if score.about and score.reason and name in UNFITTED:
            lines.append(f"- {score.about.name}: not scored. {plain(score.reason)}.")
    if nodule.headline is None:
        lines.append(f"- No headline risk. Brock: {nodule.scores['brock'].reason}.")
    return ["\n".join(lines)]


@lru_cache(maxsize=256)
def _small_print(model: About, caveats: tuple[str, ...]) -> str:
    steps = "; ".join(f"above {limit:.0%}, {step}" for limit, step in model.thresholds)
    said = (steps and f"Its paper: {steps}", *caveats, f"Derived on: {model.population}")
    return ". ".join(filter(None, said))


def inputs(nodule: NoduleAssessment) -> list[str]:
    """One row per fact, with what it adds to each shown model's log-odds."""
    facts = nodule.patient_facts | nodule.facts
    header = ["Input", "Value", "Source"]
    names: list[str] = []
    columns: list[dict[str, str]] = []
    for model in nodule.shown:
        score = nodule.scores[model]
        header.append(about(model, score).name)
        columns.append({})
        for it in score.contributions:
            # A term of several inputs, such as Herder's Mayo probability, has a row of its own.
            row = it.inputs[0] if len(it.inputs) == 1 else it.label
            columns[-1][row] = wording.log_odds(it.low, it.high)
            names += it.inputs
    names += [name for name in _ALSO_SHOWN if name in facts and facts[name].state == "recorded"]
    records: dict[str, int] = {}
    rows = {
        name: [SPECS[name].label, _value(name, facts[name]), _origin(facts[name], records)]
        for name in dict.fromkeys(names)
        if name in facts
    }
    rows |= {it: [it, "", ""] for column in columns for it in column if it not in SPECS}
    for name, cells in rows.items():
        for column in columns:
            cells.append(column.get(name, ""))
    legend = ["The last columns give what each input adds to a model's log-odds."] * bool(columns)
    listed = "; ".join([f"({number}) {plain(reference)}" for reference, number in records.items()])
    return [table(header, [*rows.values()]), *legend, *[f"Records: {listed}."] * bool(records)]


def _value(name: str, fact: Fact) -> str:
    text = wording.fact_value(name, fact)
    return f"**{text}**" if fact.state == "unknown" else text


def _origin(fact: Fact, records: dict[str, int]) -> str:
    """Adds its sources to `records`, which numbers them: an id is too long for a cell."""
    if not fact.sources:
        return _UNSOURCED[fact.state]
    cited = []
    for source in fact.sources[-MAX_SOURCES:]:
        number = records.setdefault(source.reference, len(records) + 1)
        if (words := f"{plain(wording.source_name(source))} ({number})") not in cited:
            cited.append(words)
    where = "; ".join(cited)
    return f"assumed from {where}" if fact.state == "assumed" else where
