"""Whether a sign that would ease a nodule's follow-up was seen, and in that nodule."""

from mappings.reports.terms import Term, first

_REASSURING = {
    ("resolved", "yes"), ("resolved", "doubtful"), ("resolved", "of"), ("fat", "yes"),
    ("calcification", "benign"), ("perifissural", "yes"), ("reported_change", "unchanged"),
    ("reported_change", "smaller"), ("spiculated", "no"), ("clear_border", "yes"),
}  # fmt: skip
_OF_A_LATER_SCAN = ("resolved", "reported_change", "fdg_uptake")
_NOUNS = ("other", "organ", "lung")
_PARTS = ("aspect", "composition", "fdg_uptake", "fat", "calcification")
_NOT_A_NODE = {
    ("shape", "round"), ("lobulated", "yes"), ("spiculated", "doubtful"),
    ("composition", "ground-glass"), ("composition", "part-solid"), ("composition", "subsolid"),
}  # fmt: skip


def does_not_belong(terms: list[Term], index: int) -> bool:
    sign = terms[index]
    is_reassuring = (sign.kind, sign.value) in _REASSURING
    if not (is_reassuring or sign.kind in _OF_A_LATER_SCAN):
        return False
    if _is_awaited(_phrase_before(terms, index)):
        return True
    if not is_reassuring:
        return False
    if sign.value == "of" and (first(terms[:index], "lesion") or first(terms[index:], "aim")):
        return True  # "a nodule, with resolution of the halo"; "... should be confirmed"
    if sign.kind == "reported_change" and _is_cut_off(terms, index):
        return True
    if first(terms[:index], "partitive"):
        return True
    if sign.kind in ("resolved", "reported_change") and _is_of_an_aspect(terms, index):
        return True
    return sign.kind != "perifissural" and _is_a_neighbours(terms, index)


def _is_cut_off(terms: list[Term], index: int) -> bool:
    """True in "stable postoperative chest with a nodule"."""
    noun = first(terms, "lesion")
    joint = first(terms[index:], "joint", "with")
    return bool(noun and joint and joint.at < noun.at)


def _is_of_an_aspect(terms: list[Term], index: int) -> bool:
    """True in "with decreased cavitation", "the uptake has resolved", "not seen on the scout"."""
    sign = terms[index]
    after = [it for it in terms[index + 1 : index + 6] if 0 <= it.at - sign.end <= 3]
    if sign.value == "doubtful" and (first(after, "lesser_image") or first(after, "time", "then")):
        return True
    is_adjective = any(it.at == sign.end and it.kind in ("aspect", "fdg_uptake") for it in after)
    if is_adjective and not first(terms[index:], "lesion"):
        return True
    phrase = [it for it in _phrase_before(terms, index) if it.at < sign.at]
    if any(it.kind in ("lesion", "size", "lobe") for it in phrase):
        return False
    parts = _PARTS if sign.kind == "resolved" else ("aspect",)
    if first(phrase, "measure", "solid") or any(it.kind in parts for it in phrase):
        return True
    return [it.value for it in phrase] == ["definite", "lung"]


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
    if terms[index].kind == "fat":
        return True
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
