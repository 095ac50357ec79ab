"""Whether a sign that would ease a nodule's follow-up was seen, and in that nodule."""

from mappings.reports.terms import Term, first

_REASSURING = {
    ("resolved", "yes"), ("resolved", "doubtful"), ("resolved", "of"), ("fat", "yes"),
    ("calcification", "benign"), ("perifissural", "yes"), ("reported_change", "unchanged"),
    ("spiculated", "no"), ("clear_border", "yes"),
}  # fmt: skip
_OF_A_LATER_SCAN = ("resolved", "reported_change", "fdg_uptake")
_NOUNS = ("other", "organ", "lung")
_NOT_A_NODE = {
    ("shape", "round"), ("lobulated", "yes"), ("spiculated", "doubtful"),
    ("composition", "ground-glass"), ("composition", "part-solid"), ("composition", "subsolid"),
}  # fmt: skip


def does_not_belong(terms: list[Term], index: int) -> bool:
    sign = terms[index]
    if sign.kind in _OF_A_LATER_SCAN and _is_awaited(_phrase_before(terms, index)):
        return True
    if (sign.kind, sign.value) not in _REASSURING:
        return False
    if sign.value == "of" and first(terms[:index], "lesion"):
        return True  # "a nodule, with resolution of the halo"
    if first(terms[:index], "partitive"):
        return True
    return sign.kind != "perifissural" and _is_a_neighbours(terms, index)


def _phrase_before(terms: list[Term], index: int) -> list[Term]:
    start = index
    while start and (terms[start - 1].kind != "joint" or terms[start - 1].value == "or"):
        start -= 1
    return terms[start:index]


def _is_awaited(phrase: list[Term]) -> bool:
    """True before the sign in "to confirm stability" and "if it has grown"."""
    return any(it.kind == "aim" or (it.kind, it.value) == ("doubt", "supposed") for it in phrase)


def _is_a_neighbours(terms: list[Term], index: int) -> bool:
    """True in "beside a calcified plaque" and "the adjacent opacity has cleared".

    False in "the nodule along the fissure has cleared".
    """
    phrase = _phrase_before(terms, index)
    if first(phrase, "owner"):
        return terms[index].kind == "resolved"
    near = first(phrase, "relation", "near")
    if near is None or not any(it.kind == "lesion" and it.at < near.at for it in terms):
        return False
    opens_phrase = all(it.kind == "article" for it in phrase if it.at < near.at)
    following = [it for it in terms[index + 1 : index + 4] if it.at >= terms[index].end][:1]
    is_adjective = any(
        (it.kind in _NOUNS or it.value == "opacity") and it.at - terms[index].end <= 1
        for it in following
    )
    return is_adjective or (opens_phrase and any(it.kind == "other" for it in phrase))


def is_unlike_a_node(terms: list[Term]) -> bool:
    """Guidelines discharge a nodule on a fissure only if it has the look of a lymph node."""
    return any((it.kind, it.value) in _NOT_A_NODE for it in terms)
