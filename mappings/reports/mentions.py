"""The things that a section speaks of, one mention for each clause."""

from collections.abc import Iterator

from msgspec import Struct

from mappings.reports.assertion import Stance, is_explained_away, stance_on_subject
from mappings.reports.boilerplate import heads_a_band, quotes_a_rule
from mappings.reports.clauses import clauses_of
from mappings.reports.cues import Measurement
from mappings.reports.forms import Form, parts_by_lobe
from mappings.reports.gist import OF_THE_LUNG, goes_on, is_plain_denial, is_renamed, is_skipped
from mappings.reports.measurements import measurements_of
from mappings.reports.sections import Section
from mappings.reports.sentences import Sentence
from mappings.reports.sharing import Clause
from mappings.reports.sites import PLACES, site_of
from mappings.reports.terms import Term, first

_PLURALS = ("nodules", "masses", "opacities")
_ANOTHER = Term("article", "another", -1, -1)
_NOT_A_THING = ("anatomy", "negation", "calcification", "nothing")


class Mention(Struct, gc=False):
    """`noun` is a key of the lesion table, or empty where the sentence goes on about the last one.

    `site` is "lung", "unstated" where nothing places it, or "elsewhere" for all that is not a
    lung lesion. Those are mentions too, so that their "it measures 2 cm" stays with them.
    """

    noun: str
    site: str
    stance: Stance
    terms: list[Term]
    measurements: list[Measurement]
    sentence: Sentence
    is_plural: bool = False


def mentions_of(section: Section) -> Iterator[Mention]:
    for part in parts_by_lobe(section):
        yield from _mentions_in(part)


def _mentions_in(section: Section) -> Iterator[Mention]:
    context = section.site  # the site that was named last
    is_open = False  # whether a lung lesion was, so that the next sentence may go on about it
    kinds: set[str] = set()
    form = Form()
    for sentence in section.sentences:
        if form.starts_again(sentence) and is_open:
            sizes = measurements_of(sentence.terms)
            yield Mention("nodule", "lung", "stated", [_ANOTHER, *sentence.terms], sizes, sentence)
            continue
        was_normal = context == "nodular" and "normal" in kinds and "lesion" not in kinds
        if (sentence.is_item or was_normal) and not section.site:
            context = ""
        kinds = sentence.kinds
        names_a_thing = "lesion" in kinds or "size" in kinds
        if section.is_other_organ and kinds.isdisjoint(OF_THE_LUNG) and not is_open:
            if names_a_thing:
                yield Mention("", "elsewhere", "stated", sentence.terms, [], sentence)
            continue
        if not is_open and not names_a_thing:
            context = _last_site(sentence, section) or context
        if not names_a_thing and is_skipped(sentence, section, is_open=is_open):
            continue
        is_listed, is_open = is_open and sentence.is_item, False
        if section.kind != "addendum" and is_plain_denial(sentence):
            context = _last_site(sentence, section) or context
            yield Mention("nodule", "lung", "denied", [], [], sentence)
            continue
        for clause in clauses_of(sentence.terms):
            own_site = site_of(clause)
            mention = (
                _mention(clause.subject, clause.terms, sentence, section, own_site, context)
                if clause.subject
                else _without_subject(sentence, section, is_listed=is_listed)
            )
            is_open = is_open or mention.site != "elsewhere"
            context = own_site or context
            yield mention


def _last_site(sentence: Sentence, section: Section) -> str:
    return section.site or site_of(Clause(None, sentence.terms))


def _without_subject(sentence: Sentence, section: Section, *, is_listed: bool) -> Mention:
    """A thing with a size and a lobe, under a name that we do not know, may be a nodule."""
    terms, kinds = sentence.terms, sentence.kinds
    is_thing = {"size", "lobe"} <= kinds and kinds.isdisjoint(_NOT_A_THING)
    if (is_thing and is_listed) or (goes_on(sentence) and not (is_thing and is_renamed(sentence))):
        sizes = measurements_of(terms, follows_size=True)
        return Mention("", "lung", "stated", terms, sizes, sentence)
    if is_thing and not section.is_other_organ:
        is_subsolid = first(terms, "composition", "ground-glass", "part-solid", "subsolid")
        is_segmented = {"composition", "volume"} <= kinds
        stance: Stance = "stated" if is_subsolid or is_segmented else "doubted"
        return Mention("opacity", "lung", stance, terms, measurements_of(terms), sentence)
    return Mention("", "elsewhere", "stated", terms, [], sentence)


def _mention(
    subject: Term,
    terms: list[Term],
    sentence: Sentence,
    section: Section,
    own_site: str,
    context: str,
) -> Mention:
    if subject.kind == "other" and own_site in ("lung", "") and _is_like_a_nodule(terms, sentence):
        return Mention("opacity", "lung", "doubted", terms, measurements_of(terms), sentence)
    if "lesser_image" in sentence.kinds and is_explained_away(terms, sentence.terms):
        return Mention("", "elsewhere", "denied", terms, [], sentence)
    is_plain = sentence.kinds.isdisjoint(("negation", "doubt", "number", "absence", "reason"))
    stance = "stated" if is_plain else stance_on_subject(sentence.terms, subject)
    if section.site == "lung" and "region" in sentence.kinds and own_site == "other":
        own_site = "lung" if first(terms, "region") else own_site
    if "hilum" in sentence.kinds and subject.value == "mass" and _is_hilar(terms, own_site):
        own_site = "lung"
        stance = "doubted" if stance == "stated" and not first(terms, "lobe") else stance
    site = _site(subject, own_site, context, section.site)
    if site == "unstated" and subject.value == "mass" and first(terms, "exam", "chest"):
        site, stance = "lung", "doubted" if stance == "stated" else stance
    if site == "elsewhere":
        return Mention("", site, stance, terms, [], sentence)
    if not any(it.kind == "side" or (it.kind == "lobe" and " " not in it.value) for it in terms):
        places = _opening_place(sentence.terms) or section.places
        terms = terms + [Term(it.kind, it.value, -1, -1) for it in places]
    sizes = measurements_of(terms)
    if quotes_a_rule(terms, sizes, sentence) or heads_a_band(terms, sizes, section):
        return Mention("", "elsewhere", stance, [], [], sentence)
    return Mention(subject.value, site, stance, terms, sizes, sentence, subject.value in _PLURALS)


def _is_hilar(terms: list[Term], own_site: str) -> bool:
    """True for "hilar mass" and "mass in the hilum", and not for "lung mass near the hilum"."""
    hilum = first(terms, "hilum")
    if hilum is None:
        return False
    if any(it.kind == "lesion" and it.at == hilum.at for it in terms):
        return True
    return own_site == "central" and sum(it.kind == "organ" for it in terms) == 1


def _is_like_a_nodule(terms: list[Term], sentence: Sentence) -> bool:
    if "lobe" not in sentence.kinds and "zone" not in sentence.kinds:
        return False
    if not (first(terms, "nodule_like") or first(terms, "spiculated", "yes")):
        return False
    is_a_part = "lesion" in sentence.kinds and first(terms[:1], "joint", "with")
    return bool(first(terms, "size")) and not (is_a_part or first(terms, "negation"))


def _opening_place(terms: list[Term]) -> list[Term]:
    """The place in "In the lingula, there is a scar and a nodule", which holds for both."""
    if terms[0].kind != "preposition":
        return []
    end = next((i for i, it in enumerate(terms) if it.kind in ("joint", "lesion")), 0)
    return [term for term in terms[:end] if term.kind in PLACES]


def _site(subject: Term, own_site: str, context: str, section_site: str) -> str:
    if subject.kind != "lesion":
        return "elsewhere"
    if own_site:
        return "lung" if own_site == "lung" else "elsewhere"
    if section_site:
        return "lung" if section_site == "lung" else "elsewhere"
    if context in ("lung", "nodular"):
        return "lung" if context == "lung" else "elsewhere"
    return "unstated" if subject.value.startswith("nodule") or not context else "elsewhere"
