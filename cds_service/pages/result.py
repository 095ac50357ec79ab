"""What the templates may call to show a result. They compute nothing themselves."""

from collections.abc import Mapping

from cds_service.pages import charts, form
from cds_service.pages.render import TEMPLATES
from scoring import wording
from scoring.assessment import NoduleAssessment
from scoring.facts import Source
from scoring.follow_up import Status
from scoring.guidelines import GUIDELINES
from scoring.models.model import Model
from scoring.vocabulary import SPECS

SHEETS = {"board": "board.html", "patient": "sheet.html"}


def model_order(nodule: NoduleAssessment, models: Mapping[str, Model]) -> list[str]:
    """Those shown on a card, then the others that give a number, then those that do not apply."""
    rest = sorted(nodule.scores, key=lambda name: nodule.scores[name].high is None)
    return [name for name in dict.fromkeys((*nodule.shown, *rest)) if name in models]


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


def note(status: Status, models: Mapping[str, Model]) -> str:
    """Plain text, to paste into a clinical note."""
    text = TEMPLATES.get_template("note.txt").render(status=status, models=models)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


TEMPLATES.globals.update(
    {it.__name__: it for it in (model_order, inputs_used, quotes, note)},
    charts=charts,
    form=form,
    wording=wording,
    GUIDELINES=GUIDELINES,
    SPECS=SPECS,
)
TEMPLATES.filters["capital"] = wording.capital
