"""Which models speak for a nodule."""

from functools import lru_cache

from msgspec import Struct

from scoring.assessment import Score
from scoring.case import Case
from scoring.facts import Facts, between, ends_of
from scoring.model_file import ModelFile
from scoring.models import MODELS
from scoring.models.brock import MANY_NODULES
from scoring.models.herder import HERDER_ANY_CANCER
from scoring.models.imaging import UNFITTED
from scoring.models.lions_prey import LARGEST_MM, SMALLEST_MM
from scoring.models.model import Model
from scoring.models.site import site_model
from scoring.policy import Policy

ADULT_AGE = 18
_BESIDE = ("lions-prey", "pet-ct", *UNFITTED)
_WITH_ANY_CANCER = MODELS | {"herder": HERDER_ANY_CANCER}


class Risk(Struct, frozen=True):
    """`standard` is the headline by our rule, which a site may replace with LIONS PREY.

    `capped` is Brock with no more than ten nodules counted, if there may be more. Advice uses it.
    """

    scores: dict[str, Score]
    standard: str | None
    headline: str | None
    shown: tuple[str, ...]
    capped: Score | None = None


def models_of(policy: Policy) -> dict[str, Model]:
    """A site's recalibration takes the place of the published model."""
    return _models(policy.herder_any_cancer, policy.models)


@lru_cache(maxsize=64)
def _models(any_cancer: bool, files: tuple[ModelFile, ...]) -> dict[str, Model]:
    published = _WITH_ANY_CANCER if any_cancer else MODELS
    return published | {file.model.id: site_model(file, published) for file in files}


def is_child(facts: Facts) -> bool:
    age = ends_of(facts.get("age"))
    return age is not None and age[1] < ADULT_AGE


def _unscored(case: Case) -> str | None:
    """Why no model may speak."""
    if is_child(case.facts):
        return "No model scores a child"
    if case.get("lung_metastases"):
        return "Known lung metastases"
    if case.get("resolved"):
        return "The nodule has resolved"
    return "The last scan is out of date" if case.get("outdated") else None


def weigh(case: Case, guideline: str, policy: Policy, only: tuple[str, ...] = ()) -> Risk:
    """Scores every model, or `only` some."""
    models = models_of(policy)
    reason = _unscored(case)
    scores, applies = {}, set()
    for name in only or models:
        scores[name] = models[name].without_number(reason) if reason else models[name].score(case)
        if scores[name].reason is None:
            applies.add(name)
    solid = case.get("composition") == "solid"
    solitary = bool(case.get("solitary"))
    if solid and "herder" in applies:
        standard: str | None = "herder"
    elif solid and solitary and guideline == "fleischner-2017" and "mayo" in applies:
        standard = "mayo"
    else:
        standard = "brock" if "brock" in applies else None

    size = ends_of(case.facts.get("long_axis_mm"))
    if not (solitary and size and size[0] >= SMALLEST_MM and size[1] <= LARGEST_MM):
        applies.discard("lions-prey")
    beside = [name for name in _BESIDE if name in applies]
    headline = policy.headline if policy.headline in beside else standard
    shown = tuple(dict.fromkeys(filter(None, (headline, standard, *beside))))
    capped = _capped(models["brock"], case) if "brock" in applies else None
    return Risk(scores, standard, headline, shown, capped)


def _capped(brock: Model, case: Case) -> Score | None:
    fewest, most = ends_of(case.facts.get("nodule_count")) or (MANY_NODULES, MANY_NODULES)
    if most <= MANY_NODULES:
        return None
    fewer = between(min(fewest, MANY_NODULES), MANY_NODULES)
    return brock.score(case.given({"nodule_count": fewer}))


def guideline_inputs(risk: Risk) -> tuple[Facts, dict[str, tuple[str, ...]]]:
    """The probabilities that guidelines read, and the unknown facts behind each."""
    used = risk.scores | {"brock": risk.capped} if risk.capped else risk.scores
    facts, behind = {}, {}
    names = (risk.standard, risk.headline)
    if headlines := [(*ends, it) for it in names if it and (ends := used[it].advising)]:
        # A site's own headline may raise what the guideline asks, but never lower it.
        lows, highs, models = zip(*headlines, strict=True)
        facts["risk"] = between(max(lows), max(highs))
        behind["risk"] = used[models[highs.index(max(highs))]].unknown
    for name in ("brock", "herder"):
        behind[name] = used[name].unknown
        if advising := used[name].advising:
            facts[name] = between(*advising)
    return facts, behind
