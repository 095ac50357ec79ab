"""Whether a term is stated, denied or doubted."""

from typing import Literal

from mappings.reports.terms import Term, first

Stance = Literal["stated", "denied", "doubted"]

# How many words can lie between a cue and a sign that it governs.
_DENIAL_REACH = 8
_DOUBT_REACH = 2


def stance_on_sign(terms: list[Term], index: int) -> Stance:
    """A denial runs along a list that ends in "or", and stops at any other joint."""
    sign = terms[index]
    after = [term for term in terms[index + 1 : index + 5] if term.at >= sign.end]
    if is_answered_no(sign, after):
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


def is_answered_no(term: Term, after: list[Term]) -> bool:
    """True in a template's "Spiculation: no" and "Nodules: none"."""
    after = [it for it in after if it.kind != "wrap" and it.at >= term.end]
    if after and after[0].value == "colon" and after[0].at - term.end <= 2:
        after = after[1:]
    elif not after or after[0].at - term.end > 1:
        return False
    if not after or not (after[0].kind == "negation" or after[0].value == 0):
        return False
    return len(after) == 1 or after[1].value in ("comma", "clause", "close")


def stance_on_subject(terms: list[Term], subject: Term) -> Stance:
    """The stance of a whole sentence on one of the things in it."""
    index = next(i for i, term in enumerate(terms) if term is subject)
    if is_answered_no(subject, terms[index + 1 : index + 7]):
        return "denied"
    # A thing with its own size or article starts afresh after a joint: "no effusion, 6 mm nodule".
    is_own = crossed = False
    for term in reversed(terms[:index]):
        if term.kind == "negation" and not _denies_a_sign(terms, term, subject):
            return "stated" if is_own and crossed else "denied"
        if term.kind == "doubt" and term.value == "supposed" and not crossed:
            return "denied"
        if term.kind == "doubt" and term.value == "possible" and not crossed:
            return "stated" if _denies_a_sign(terms, term, subject) else "doubted"
        if term.kind == "joint" and term.value in ("clause", "with", "colon"):
            break
        if term.kind == "bracket" and term.value == "close":
            break
        if term.kind in ("joint", "wrap", "lesion", "other"):
            crossed = crossed or term.value != "or"
        elif not crossed and term.kind in ("size", "article", "count", "reported_change"):
            is_own = term.value not in ("another", "larger")
    afterwards = first(terms[index + 1 : index + 6], "doubt", "afterwards")
    return "doubted" if afterwards and afterwards.at - subject.end <= 2 else "stated"


def _denies_a_sign(terms: list[Term], cue: Term, subject: Term) -> bool:
    """True in "a 6 mm, not calcified nodule": the cue comes after the thing's own size."""
    return any(
        (term.kind == "size" or term.value == "indefinite") and 0 <= cue.at - term.end <= 1
        for term in terms
    ) and not any(term.kind == "size" and cue.at < term.at < subject.at for term in terms)
