"""What the templates may call to show a result. They compute nothing themselves."""

from collections.abc import Sequence

from cds_service.pages import charts, form
from cds_service.pages.render import TEMPLATES
from scoring import wording
from scoring.assessment import NoduleAssessment
from scoring.facts import Source, ends_of
from scoring.follow_up import Status
from scoring.guidelines import GUIDELINES
from scoring.guidelines.advice import GROWTH_MM
from scoring.models import MODELS, about
from scoring.unfitted import measurements, unfitted
from scoring.vocabulary import SPECS

SHEETS = {"board": "board.html", "patient": "sheet.html"}


def model_order(nodule: NoduleAssessment) -> list[str]:
    """Those shown on a card, then the others that give a number, then those that do not apply."""
    rest = sorted(nodule.scores, key=lambda name: nodule.scores[name].high is None)
    return list(dict.fromkeys((*nodule.shown, *rest)))


def misses_growth(nodule: NoduleAssessment) -> bool:
    """Whether the nodule has grown, and the headline model has no term for that."""
    growth = ends_of(nodule.facts.get("growth_mm"))
    if not (nodule.headline and growth and growth[0] >= GROWTH_MM):
        return False
    terms = nodule.scores[nodule.headline].contributions
    return not any(name.startswith("growth") for term in terms for name in term.inputs)


def inputs_used(nodule: NoduleAssessment) -> list[str]:
    """The facts behind the models that are shown, and any other finding of the record's."""
    facts = nodule.patient_facts | nodule.facts
    terms = [term for model in nodule.shown for term in nodule.scores[model].contributions]
    used = {"long_axis_mm", "age", "sex", "smoking"}.union(*(term.inputs for term in terms))
    found = {name for name, it in facts.items() if form.is_finding(name, it)}
    order = dict.fromkeys((*(name for group in form.GROUPS for name in group.names), *SPECS))
    return [name for name in order if name in facts and name in used | found]


def quotes(nodule: NoduleAssessment) -> dict[Source, list[str]]:
    """Each sentence of a report that was relied on, with the inputs that it gave."""
    found: dict[Source, list[str]] = {}
    for name, fact in (nodule.facts | nodule.patient_facts).items():
        for source in fact.sources:
            if source.quote and not fact.note and not name.startswith("growth"):
                found.setdefault(source, []).append(name)
    return found


def in_a_sentence(label: str) -> str:
    """Without its capital, unless it starts with an abbreviation."""
    return label if label[:2].isupper() else label[:1].lower() + label[1:]


def note(status: Status, remarks: Sequence[str] = ()) -> str:
    """Plain text, to paste into a clinical note. `remarks` qualify all of it, and come first."""
    text = TEMPLATES.get_template("note.txt").render(status=status, remarks=remarks)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


TEMPLATES.globals.update(
    {it.__name__: it for it in (model_order, misses_growth, inputs_used, quotes, note)},
    measurements=measurements,
    unfitted=unfitted,
    model_of=lambda nodule, name: about(name, nodule.scores[name]),
    MODELS=MODELS,
    charts=charts,
    form=form,
    wording=wording,
    GUIDELINES=GUIDELINES,
    SPECS=SPECS,
)
TEMPLATES.filters.update(capital=wording.capital, in_a_sentence=in_a_sentence)
