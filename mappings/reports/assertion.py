"""Whether a term is stated, denied or doubted."""

from typing import Literal

from mappings.reports.phrases import load
from mappings.reports.terms import Term, first

SIGNS = frozenset(load("signs"))
Stance = Literal["stated", "denied", "doubted"]

# How many words can lie between a cue and a sign that it governs.
_DENIAL_REACH = 8
_DOUBT_REACH = 2
_ARTICLE_REACH = 3
_MOST_TERMS = 30  # between a denial and the last thing of its list
_BREAKS = ("joint", "wrap", "lesion", "other")
_FRESH = ("size", "article", "count", "reported_change")


def stance_on_sign(terms: list[Term], index: int) -> Stance:
    """A denial runs along a list that ends in "or", and stops at any other joint."""
    sign = terms[index]
    after = [term for term in terms[index + 1 : index + 5] if term.at >= sign.end]
    if is_answered_no(sign, after) or _is_absent(sign, after):
        return "denied"
    if any(term.value == "afterwards" and term.at - sign.end <= 2 for term in after):
        return "doubted"
    in_list = bool(first(after[:2], "joint", "or"))
    reach = sign.at
    for term in reversed(terms[max(0, index - 12) : index]):
        if term.at == sign.at:
            continue
        if term.kind == "negation" and reach - term.end < _DENIAL_REACH:
            return "denied"
        if term.kind == "doubt" and term.value == "possible" and sign.at - term.end <= _DOUBT_REACH:
            return "doubted"
        if term.kind == "joint" and term.value == "or":
            in_list, reach = True, term.at
        elif term.kind in ("size", "lesion", "bracket") or (
            term.kind == "joint" and not (in_list and term.value == "comma")
        ):
            break
    return "stated"


def _is_absent(term: Term, after: list[Term]) -> bool:
    """True in "fat is not seen"."""
    return any(it.kind == "absence" and it.at == term.end for it in after)


def is_answered_no(term: Term, after: list[Term]) -> bool:
    """True in a template's "Spiculation: no" and "Nodules: none"."""
    after = [it for it in after if it.kind != "wrap" and it.at >= term.end]
    if after and after[0].value == "colon" and after[0].at - term.end <= 2:
        after = after[2:] if first(after[1:2], "bracket", "open") else after[1:]
    elif not after or after[0].at - term.end > 1:
        return False
    elif term.kind == "lesion" and after[0].value == "not":
        return False  # "the nodule is not accessible"
    if not after or not (after[0].kind == "negation" or after[0].value == 0):
        return False
    return len(after) == 1 or after[1].value in ("comma", "clause", "close")


def stance_on_subject(terms: list[Term], subject: Term) -> Stance:
    """The stance of a whole sentence on one of the things in it."""
    index = terms.index(subject)
    after = terms[index + 1 : index + 7]
    if is_answered_no(subject, after) or (_is_absent(subject, after) and _is_any(terms, subject)):
        return "denied"
    if _was_the_reason(terms[:index]):
        return "denied"
    start = _governing_cue(terms, index)
    if (
        start is not None
        and not _is_presupposed(terms, start, index)
        and (_was_removed(terms[start:index]) or _reaches(terms, start, index))
    ):
        return "doubted" if terms[start].value == "possible" else "denied"
    afterwards = first(after, "doubt", "afterwards")
    if afterwards is None or afterwards.at - subject.end > 2:
        return "stated"
    return "stated" if first(after[: after.index(afterwards)], "joint", "comma") else "doubted"


def _is_any(terms: list[Term], subject: Term) -> bool:
    """True for "a lung nodule is not seen", and false where a known one is meant."""
    return all(
        it is subject or it.kind in ("lung", "absence", "resolved") or it.value == "indefinite"
        for it in terms
    )


def is_explained_away(terms: list[Term], sentence: list[Term]) -> bool:
    """True for a radiograph's shadow that the CT finds to be a bone island, or nothing."""
    if not first(terms, "lesser_image"):
        return False
    if first(sentence, "identity", "sought"):
        return sentence[0].kind == "negation" and bool(first(sentence[1:3], "lesion"))
    links = sum((it.kind, it.value) == ("relation", "is") for it in terms)
    is_hedged = first(terms, "doubt") or links > 1  # "likely represents"
    is_named = first(terms, "identity", "is") and first(terms, "other", "illusion")
    return bool(is_named and not is_hedged and not first(terms, "negation"))


def _governing_cue(terms: list[Term], index: int) -> int | None:
    """The nearest denial or doubt before a thing, in its own part of the sentence."""
    for at in range(index - 1, max(index - _MOST_TERMS, -1), -1):
        term = terms[at]
        if term.kind == "negation" or (term.kind == "doubt" and term.value != "afterwards"):
            return at
        if term.kind == "verb" and not first(terms[max(0, at - 1) : at], "negation"):
            break
        if term.kind in ("joint", "bracket") and term.value in ("clause", "with", "colon", "close"):
            break
    return None


def _was_removed(lead: list[Term]) -> bool:
    """True in "status post lobectomy for a 2 cm carcinoma"."""
    is_plain = not first(lead, "joint") and not first(lead, "new")
    return lead[0].value == "past" and is_plain and bool(first(lead, "surgery"))


def _was_the_reason(lead: list[Term]) -> bool:
    """True in "previous lobectomy for a 2 cm carcinoma"."""
    reason = first(lead, "reason")
    if reason is None or not first(lead[:1], "time", "against"):
        return False
    return not any(it.kind in ("joint", "new", "advice", "aim", "lesion", "verb") for it in lead)


def _is_presupposed(terms: list[Term], cue: int, index: int) -> bool:
    """True in "no uptake in a 6 mm nodule": one with an article and a size of its own is there."""
    between = terms[cue + 1 : index]
    article = first(between[::-1], "article", "indefinite", "definite", "this", "these")
    rest = [it for it in terms[cue + 1 : index + 8] if article and it.at > article.at]
    if article is None or not first(rest, "size") or first(rest, "bound", "over", "at_most"):
        return False
    is_next = article.at == terms[cue].end
    if terms[cue].value == "past":
        is_advised = first(terms[max(0, cue - 2) : cue], "advice")
        is_still_there = first(terms[index:], "persisting")
        return bool(is_advised or is_still_there) or not (
            is_next or first(terms[cue:index], "surgery")
        )
    if terms[cue].kind == "doubt":
        return bool(article.value != "indefinite")
    return not is_next and not any(it.kind in ("existence", "verb", "lesion") for it in between)


def _reaches(terms: list[Term], cue: int, index: int) -> bool:
    """False where the cue is spent on something else before it comes to the thing."""
    between = terms[cue + 1 : index]
    before = terms[cue - 1] if cue else None
    follows_own_size = before and (before.kind == "size" or before.value == "indefinite")
    if follows_own_size and between and between[0].kind in SIGNS:
        return False  # "a 6 mm possibly calcified nodule"
    sign = next((it for it in between if it.kind in SIGNS), None)
    if sign and any(
        it.value in ("definite", "this", "these") and it.at > sign.at for it in between
    ):
        return False  # "no growth of the nodule"
    if sign and first(between, "size") and first(between[between.index(sign) :], "preposition"):
        return False  # "no uptake in 6 mm nodule"
    if terms[cue].value == "not" and first(between[:1], "time", "known"):
        return False  # "not previously imaged 6 mm nodule"
    if any(it.value == "indefinite" and it.at - terms[cue].end > _ARTICLE_REACH for it in between):
        return False  # "no older exam with which to judge a nodule", not "no sign of a nodule"
    is_exact = first(between, "size") and not first(terms[cue : index + 4], "bound")
    if is_exact and terms[cue].kind == "negation" and between[0].at > terms[cue].end:
        return False  # "no dissection - 6 mm nodule": an unknown word took the denial
    breaks = [at for at, it in enumerate(between) if it.kind in _BREAKS and it.value != "or"]
    if not breaks:
        return True
    # A denial runs along a list, up to a thing with its own size: "no effusion, 6 mm nodule".
    starts_afresh = any(
        it.kind in _FRESH and it.value not in ("another", "larger") for it in between[breaks[-1] :]
    )
    is_denial = terms[cue].kind == "negation"
    is_placed = first(between[breaks[-1] :], "lobe") and first(terms[index : index + 4], "size")
    return is_denial and not starts_afresh and not is_placed
