"""Makes a model of a site's model file."""

from collections.abc import Callable

from msgspec.structs import asdict, replace

from scoring import wording
from scoring.assessment import Score
from scoring.case import Case
from scoring.model_file import Geospatial, Libra, ModelFile, Recalibration, Refit
from scoring.models.imaging import UNFITTED
from scoring.models.model import Check, Model, Term, by_value, if_present, per_unit
from scoring.models.population import no_size
from scoring.radiomics import NOT_MEASURED
from scoring.vocabulary import MASK_SIZE, SPECS


class SiteModel(Model, frozen=True, kw_only=True):
    """Each of its scores says whose it is."""

    def without_number(self, reason: str) -> Score:
        return Score(self.version, reason=reason, about=self.about)

    def score(self, case: Case, *, even_if_excluded: bool = False) -> Score:
        return replace(super().score(case, even_if_excluded=even_if_excluded), about=self.about)


class Recalibrated(SiteModel, frozen=True, kw_only=True):
    published: Model

    def score(self, case: Case, *, even_if_excluded: bool = False) -> Score:
        score = super().score(case, even_if_excluded=even_if_excluded)
        before = self.published.score(case, even_if_excluded=even_if_excluded)
        if before.low is None or before.high is None:
            return score
        caveat = f"As published it gives {wording.risk(before)}; advice takes the higher of the two"
        return replace(score, published=(before.low, before.high), caveats=(*score.caveats, caveat))


class Refitted(SiteModel, frozen=True, kw_only=True):
    """`remark` says what a score with numbers means."""

    remark: Callable[[Score], str | None]

    def score(self, case: Case, *, even_if_excluded: bool = False) -> Score:
        score = super().score(case, even_if_excluded=even_if_excluded)
        if score.low is None:
            return score
        centre = case.facts.get("libra_centre") if self.id == Libra.id else None
        if centre and centre.value is None:
            average = super().score(case.supposing("libra_centre", 0.0), even_if_excluded=True)
            flag = (
                f"{centre.note}: the range covers 95% of centres, and an average one "
                f"would have {wording.risk(average)}"
            )
            return replace(score, probability=None, caveats=(flag, *score.caveats))
        return replace(score, caveats=(*score.caveats, *filter(None, [self.remark(score)])))


def site_model(file: ModelFile, published: dict[str, Model]) -> Model:
    if isinstance(file.model, Recalibration):
        return _recalibrated(file, file.model, published[file.model.base])
    return _refitted(file, file.model)


def _fitted_on(file: ModelFile) -> str:
    data, auc = file.data, file.performance.get("auc")
    checked = f" Held-out AUC {auc:.2f}." if isinstance(auc, float) else ""
    return (
        f"{data.rows:,} nodules of {data.patients:,} patients in {data.name}, fitted on "
        f"{file.fitted_on}; {data.events / data.rows:.0%} had the outcome ({file.label}).{checked}"
    )


def _recalibrated(file: ModelFile, fit: Recalibration, base: Model) -> Model:
    changed = replace(
        base,
        name=f"{base.name}, recalibrated",
        version=f"{base.version}+{file.digest[:8]}",
        population=f"{base.population} Recalibrated on {_fitted_on(file)}",
        intercept=fit.intercept + fit.slope * base.intercept,
        terms=tuple(_scaled(term, fit.slope) for term in base.terms),
    )
    return Recalibrated(**asdict(changed), published=base)


def _scaled(term: Term, slope: float) -> Term:
    ends = term.ends
    return replace(
        term,
        log_odds=lambda case: slope * term.log_odds(case),
        ends=ends and (lambda case, unknown: [slope * end for end in ends(case, unknown)]),
    )


def _refitted(file: ModelFile, fit: Refit) -> Model:
    paper, weights = UNFITTED[fit.id], dict(fit.weights)
    if isinstance(fit, Libra):
        weights = (
            {"libra_radiomics": 1.0} | weights | ({"libra_centre": 1.0} if fit.centres else {})
        )
    made = [name for name in ("libra_radiomics", "rad_score") if name in weights]
    changed = replace(
        paper,
        name=f"{paper.name}, site fit",
        version=f"site+{file.digest[:8]}",
        population=_fitted_on(file),
        intercept=fit.intercept,
        terms=_terms(weights),
        needs=(*map(_made, made), *[_placed] * isinstance(fit, Geospatial), no_size),
        caveats=(*paper.caveats, *map(_note_of, made)),
    )
    return Refitted(**asdict(changed), remark=lambda score: _against_threshold(score, fit))


def _terms(weights: dict[str, float]) -> tuple[Term, ...]:
    """One for each fact, though a choice can have several weights."""
    by_fact: dict[str, dict[str, float]] = {}
    for key, weight in weights.items():
        name, _, value = key.partition("=")
        by_fact.setdefault(name, {})[value] = weight
    return tuple(
        by_value(name, it)
        if SPECS[name].kind == "choice"
        else (if_present if SPECS[name].kind == "flag" else per_unit)(name, it[""])
        for name, it in by_fact.items()
    )


def _made(name: str) -> Check:
    def check(case: Case) -> str | None:
        fact = case.facts.get(name)
        return NOT_MEASURED if fact is None else fact.note if fact.value is None else None

    return check


def _note_of(name: str) -> Check:
    return lambda case: case.facts[name].note


def _placed(case: Case) -> str | None:
    if "scaled_height" in case and "scaled_radial" in case:
        return None
    measured = MASK_SIZE in case
    return "The measurements give no carina or no lung volume" if measured else NOT_MEASURED


def _against_threshold(score: Score, fit: Refit) -> str | None:
    """Nothing while the range lies on both sides."""
    kind = "rule-out" if isinstance(fit, Geospatial) else "Youden"
    threshold = f"the fit's {kind} threshold of {wording.percent(fit.threshold)}"
    if (score.high or 0) < fit.threshold:
        return f"Below {threshold}, which does not lower the advice"
    return f"At or above {threshold}" if (score.low or 0) >= fit.threshold else None
