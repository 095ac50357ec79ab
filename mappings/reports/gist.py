"""What a sentence is about, as far as that shows before it is cut into clauses."""

from itertools import pairwise

from mappings.reports.forms import is_a_bare_lobe
from mappings.reports.sections import Section
from mappings.reports.sentences import Sentence
from mappings.reports.sites import PLACES
from mappings.reports.terms import first, has_strange_word

# Signs that nothing but a nodule has.
_NODULE_SIGNS = ("spiculated", "lobulated", "vacuole", "pleural_indentation")
OF_THE_LUNG = ("lung", "lobe")


def may_name_a_lesion(section: Section) -> bool:
    """False where every lesion is plainly denied, and no size has a place or a field."""
    if section.is_other_organ and all(it.kinds.isdisjoint(OF_THE_LUNG) for it in section.sentences):
        return False
    for sentence in section.sentences:
        kinds = sentence.kinds
        if "lesion" in kinds and (section.kind == "addendum" or not is_plain_denial(sentence)):
            return True
        if "size" in kinds and (":" in sentence.text or not kinds.isdisjoint(PLACES)):
            return True
    return False


def is_plain_denial(sentence: Sentence) -> bool:
    """Most sentences that name a lesion are like "No nodules or masses", and need no more work."""
    if "lesion" not in sentence.kinds:
        return False
    terms = sentence.terms
    if sentence.text.startswith(("There is no ", "There are no ")):
        terms = terms[1:]
    if terms[0].kind != "negation" or first(terms, "joint", "clause", "with"):
        return False
    return sentence.kinds.isdisjoint(("size", "article", "lobe", "count", "verb"))


def is_skipped(sentence: Sentence, section: Section, *, is_open: bool) -> bool:
    """Of a sentence with no lesion or size. A template's "Contour: bumpy" ends no nodule."""
    if not is_open:
        return section.kind != "addendum" and not sentence.text.endswith(":")
    is_field = sentence.opens_line and ": " in sentence.text
    return is_field and sentence.kinds.isdisjoint(("other", "organ")) and not goes_on(sentence)


def is_renamed(sentence: Sentence) -> bool:
    """True in "the dominant lingular abnormality", which has a noun of its own."""
    is_attributive = any(
        one.value == "example" and two.kind == "lobe" and one.end == two.at
        for one, two in pairwise(sentence.terms)
    )
    return is_attributive and has_strange_word(sentence.text, sentence.terms)


def goes_on(sentence: Sentence) -> bool:
    """A sentence with no subject that we know may have one that we do not know."""
    terms = sentence.terms
    if not terms:
        return False
    opens_with_it = terms[0].at == 0 and terms[0].value in ("this", "these")
    is_of_nodule = any(
        it.kind in _NODULE_SIGNS
        or (it.kind, it.value) in (("measure", "solid"), ("joint", "example"))
        for it in terms
    )
    if opens_with_it or is_of_nodule or is_a_bare_lobe(sentence):
        return True
    # A place of its own makes "ground glass in both lungs" a finding of its own.
    is_placed = any(it.kind in PLACES for it in terms)
    if is_placed and not (
        first(terms, "size") or first(terms, "joint", "colon") or first(terms, "correction")
    ):
        return False
    return not has_strange_word(sentence.text, terms)
