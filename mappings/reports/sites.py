"""Where a thing is: in the lung or in another organ, and in which lobe."""

from mappings.reports.sharing import Clause
from mappings.reports.terms import Term, first
from scoring.vocabulary import LOBES

PLACES = ("lobe", "zone", "side")

# Of several sites the nearest wins, with its distance in words scaled by these. So a lobe outweighs
# a neighbouring structure ("hilar mass in the lingula"), and little outweighs "thyroid nodule".
_SCALE = {"lobe": 0.1, "lung": 0.15, "nodular": 0.2, "central": 1, "other": 1, "zone": 5}
_NEIGHBOUR = 100  # added to the distance of a place that the thing is only near


def site_of(clause: Clause) -> str:
    """The word "lung", or a key of the organ table. Empty if the clause names no site."""
    at = clause.subject.at if clause.subject else 0
    sites = []
    is_neighbour = False
    lobe_end = -10
    for term in clause.terms:
        kind = term.kind
        if kind in ("relation", "joint") or term is clause.subject:
            is_neighbour, lobe_end = kind == "relation", -10
        if kind == "organ" and not is_neighbour:
            if term.value == "nodular" and term.at - lobe_end <= 2:
                return "nodular"  # "the left lower lobe of the thyroid"
            sites.append(((abs(term.at - at) + 0.5) * _SCALE[term.value], term.value))
        elif kind in ("lobe", "lung", "zone"):
            lobe_end = term.end if kind == "lobe" else lobe_end
            distance = (abs(term.at - at) + 0.5) * _SCALE[kind]
            sites.append((distance + is_neighbour * _NEIGHBOUR, "lung"))
    return str(min(sites)[1]) if sites else ""


def lobes_of(terms: list[Term]) -> tuple[str, ...]:
    """The lobes that a mention leaves open. A neighbour's place counts only if it has none."""
    own: list[Term] = []
    neighbours: list[Term] = []
    places = own
    may_retract = first(terms, "negation") or first(terms, "correction")
    for index, term in enumerate(terms):
        if term.kind == "relation" and term.value == "near":
            places = neighbours
        elif term.kind in ("joint", "lesion", "preposition"):
            places = own
        elif term.kind in PLACES and not (may_retract and _is_retracted(terms, index)):
            places.append(term)
    places = own if first(own, "lobe") else own + neighbours
    if not places:
        return ()
    if len(places) == 1 and places[0].value in LOBES:
        return (places[0].value,)
    lobes = _named(places, "lobe") or _named(places, "zone") or set(LOBES)
    if lobes == {"LUL", "lingula"}:
        lobes = {"lingula"}  # "the lingula of the left upper lobe"
    if all(" " in term.value for term in places):
        lobes = lobes & _named(places, "side") or lobes
    return () if len(lobes) == len(LOBES) else tuple(lobe for lobe in LOBES if lobe in lobes)


def _is_retracted(terms: list[Term], index: int) -> bool:
    """True for the first lobe of "RUL should read LUL", and the second of "LUL, not the RUL"."""
    place = terms[index]
    for term in reversed(terms[max(0, index - 3) : index]):
        if term.kind == "negation" and place.at - term.end <= 3:
            return True
        if term.kind not in ("article", "preposition"):
            break
    correction = first(terms[index : index + 6], "correction")
    return bool(correction and first(terms[index + 1 : index + 12], place.kind))


def _named(terms: list[Term], kind: str) -> set[str]:
    return {lobe for term in terms if term.kind == kind for lobe in term.value.split()}
