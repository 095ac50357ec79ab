"""The lung lesions that a section speaks of, one mention for each."""

from collections.abc import Iterator

from msgspec import Struct

from mappings.reports.assertion import Stance, stance_on_subject
from mappings.reports.clauses import Clause, clauses_of, cut_between
from mappings.reports.measurements import Measurement, measurements_of
from mappings.reports.sections import Section
from mappings.reports.sentences import Sentence
from mappings.reports.terms import Term, first, terms_of

_PLURALS = ("nodules", "masses", "opacities")
_PLACES = ("lobe", "zone", "side")


class Mention(Struct, gc=False):
    """`noun` is a key of the lesion table, or empty where the sentence goes on about the last one.

    `site` is "lung", "elsewhere", or "unstated" for a nodule that nothing places.
    """

    noun: str
    site: str
    stance: Stance
    terms: list[Term]
    measurements: list[Measurement]
    sentence: Sentence
    is_plural: bool = False


def mentions_of(section: Section, parsed: list[tuple[Sentence, list[Term]]]) -> Iterator[Mention]:
    """Things outside the lung are mentions too, so that their "it measures" stays with them."""
    context = section.site
    heading = [it for it in terms_of(section.heading) if it.kind in _PLACES] if context else []
    for sentence, terms in parsed:
        if sentence.is_item and not section.site:
            context = ""
        clauses = clauses_of(terms)
        places = _opening_place(terms) or heading
        for clause in clauses:
            own_site = _site_of(clause)
            subject = clause.subject
            if subject is None:
                yield from _split(Mention("", "lung", "stated", clause.terms, [], sentence))
            elif subject.kind == "lesion" and not _quotes_a_rule(clause, terms):
                site = _verdict(subject, own_site, context, section.site)
                own = clause.terms
                if places and not first(own, "lobe"):
                    own = [*own, *(Term(it.kind, it.value, -1, -1) for it in places)]
                stance = stance_on_subject(terms, subject)
                is_plural = subject.value in _PLURALS
                yield from _split(
                    Mention(subject.value, site, stance, own, [], sentence, is_plural)
                )
            else:
                stance = stance_on_subject(terms, subject)
                yield Mention(subject.kind, "elsewhere", stance, clause.terms, [], sentence)
            if own_site and not (subject and subject.kind == "other" and own_site == "other"):
                context = own_site


def _opening_place(terms: list[Term]) -> list[Term]:
    """The place in "In the lingula, there is a scar and a nodule", which holds for both."""
    if not terms or terms[0].kind != "preposition":
        return []
    end = next((i for i, it in enumerate(terms) if it.kind in ("joint", "lesion", "other")), 0)
    return [term for term in terms[:end] if term.kind in _PLACES]


def _site_of(clause: Clause) -> str:
    """ "lung" or a kind of organ, by the place named nearest to the subject. Empty if none is."""
    at = clause.subject.at if clause.subject else 0
    site, nearest = "", 10_000.0
    is_neighbour = False
    previous = None
    for term in clause.terms:
        if term.kind == "relation":
            is_neighbour = True
        elif term.kind == "joint" or term is clause.subject:
            is_neighbour = False
        if term.kind in ("lobe", "lung", "zone") or (term.kind == "organ" and not is_neighbour):
            if term.kind == "organ" and term.value == "nodular" and _is_lobe_of(previous, term):
                return "nodular"
            # A lobe outweighs a neighbouring structure: "hilar mass in the right upper lobe".
            weight = {"lobe": 0.1, "zone": 5}.get(term.kind, 0.2 if term.value == "nodular" else 1)
            distance = (abs(term.at - at) + 0.5) * (0.15 if term.kind == "lung" else weight)
            distance += 100 if is_neighbour else 0
            if distance < nearest:
                site, nearest = (term.value if term.kind == "organ" else "lung"), distance
        if term.kind != "article":
            previous = term
    return site


def _is_lobe_of(previous: Term | None, organ: Term) -> bool:
    """True in "the left lower lobe of the thyroid"."""
    return previous is not None and previous.kind == "lobe" and organ.at - previous.end <= 2


def _verdict(subject: Term, own_site: str, context: str, section_site: str) -> str:
    if own_site:
        return "lung" if own_site == "lung" else "elsewhere"
    if context == "nodular" or section_site not in ("", "lung"):
        return "elsewhere"
    if section_site == "lung" or context == "lung":
        return "lung"
    return "unstated" if subject.value.startswith("nodule") or not context else "elsewhere"


def _quotes_a_rule(clause: Clause, sentence: list[Term]) -> bool:
    """True in "solid nodules of 6-8 mm need CT at 6-12 months", which places no nodule."""
    if not (first(sentence, "advice") or first(sentence, "months") or first(sentence, "action")):
        return False
    if any(term.kind in _PLACES for term in clause.terms):
        return False
    if first(clause.terms, "article", "definite", "this", "these") and not first(sentence, "size"):
        return False
    sizes = [it for it in measurements_of(clause.terms) if it.term.kind == "size"]
    if not sizes:
        return bool(first(sentence, "advice", "rule"))
    return all(it.bound not in ("", "largest") or it.term.value.is_range for it in sizes)


def _split(mention: Mention) -> list[Mention]:
    """One mention for each size in "nodules of 4 mm in the lingula and 6 mm in the middle lobe"."""
    terms = mention.terms
    mention.measurements = found = measurements_of(terms, follows_size=not mention.noun)
    if not mention.noun and not any(it.when == "now" for it in found):
        return [mention]
    sizes = [it.term for it in found if it.part == "whole" and it.when == "now"]
    lobes = [term for term in terms if term.kind == "lobe"]
    if len(sizes) < 2:
        return _by_place(mention)
    if not mention.is_plural and len(lobes) < 2 and not _lists_another(terms, sizes):
        return [mention]
    positions = {term.at: index for index, term in enumerate(terms)}
    marks = [positions[size.at] for size in sizes]
    if len(lobes) == len(sizes) and (lobes[-1].at < sizes[0].at or lobes[0].at > sizes[-1].at):
        rest = [term for term in terms if term.kind not in ("lobe", "size", "count", "number")]
        parts = [[*rest, lobe] for lobe in lobes]  # "respectively"
        return [
            _member(mention, part, [it for it in found if it.term is size])
            for part, size in zip(parts, sizes, strict=True)
        ]
    place_leads = bool(lobes) and lobes[0].at < sizes[0].at and len(lobes) >= len(sizes)
    cuts = [_cut(terms, a, b, place_leads) for a, b in zip(marks, marks[1:], strict=False)]
    shared = _shared(terms, marks, lobes)
    members = []
    for start, end in zip([0, *cuts], [*cuts, len(terms)], strict=True):
        part = terms[start:end]
        own = [it for it in found if part[0].at <= it.term.at <= part[-1].at]
        kinds = {term.kind for term in part}
        members.append(_member(mention, part + [it for it in shared if it.kind not in kinds], own))
    return members


def _lists_another(terms: list[Term], sizes: list[Term]) -> bool:
    return any(term.value == "another" and sizes[0].at < term.at < sizes[-1].at for term in terms)


def _cut(terms: list[Term], left: int, right: int, place_leads: bool) -> int:
    lobe = next((i for i in range(right - 1, left, -1) if terms[i].kind == "lobe"), None)
    return max(cut_between(terms, left, lobe if place_leads and lobe else right), left + 1)


def _shared(terms: list[Term], marks: list[int], lobes: list[Term]) -> list[Term]:
    """What is said of a whole list: the words before its noun, its only lobe, "are unchanged"."""
    noun = next((i for i, term in enumerate(terms) if term.kind == "lesion"), 0)
    before = [it for it in terms[: min(noun + 3, marks[0])] if it.kind not in ("count", *_PLACES)]
    if noun > marks[-1]:
        before += [term for term in terms[noun:] if term.kind == "reported_change"]
    return before + (lobes if len(lobes) == 1 else [])


def _member(group: Mention, terms: list[Term], own: list[Measurement]) -> Mention:
    """One of a list. It is a group itself only if its size is a bound or a range."""
    is_plural = any(it.bound or (it.part == "whole" and it.term.value.is_range) for it in own)
    terms = [term for term in terms if is_plural or term.kind not in ("count", "number")]
    noun = group.noun or "nodule"
    return Mention(noun, group.site, group.stance, terms, own, group.sentence, is_plural)


def _by_place(mention: Mention) -> list[Mention]:
    """One mention for each place in "2-3 mm nodules, for example in the lingula and right apex"."""
    terms = mention.terms
    example = first(terms, "joint", "example")
    if not (mention.is_plural and example):
        return [mention]
    start = terms.index(example)
    places = [term for term in terms[start:] if term.kind in ("lobe", "side")]
    if any(it.bound == "largest" or it.term.at > example.at for it in mention.measurements):
        if len(places) == 1:  # "in both lungs, the largest in the lingula" places that one
            mention.terms = [it for it in terms[:start] if it.kind not in _PLACES] + terms[start:]
        return [mention]
    if len(places) < 2 or not mention.measurements:
        return [mention]
    rest = [term for term in terms if term.kind not in _PLACES]
    return [_member(mention, [*rest, place], mention.measurements) for place in places]
