"""A sentence's terms, cut into one clause for each thing that it is about."""

from itertools import pairwise

from mappings.reports.sharing import Clause, with_shared_words
from mappings.reports.terms import Term, first

# Where two things share a sentence, the cut goes at the strongest joint between them.
_STRENGTH = {"clause": 5, "example": 4, "and": 3, "with": 2, "or": 2, "comma": 2, "colon": 1}
_OPENERS = ("article", "negation", "count")
# How many words can lie between a relation ("adjacent to") and its object.
_REACH = 7


def clauses_of(terms: list[Term]) -> list[Clause]:
    subjects = _subjects(terms)
    if not subjects:
        return [Clause(None, terms)]
    if len(subjects) == 1:
        return [Clause(terms[subjects[0]], terms)]
    cuts = [cut_between(terms, a, b) for a, b in pairwise(subjects)]
    clauses = [
        Clause(terms[subject], terms[start:end])
        for subject, start, end in zip(subjects, [0, *cuts], [*cuts, len(terms)], strict=True)
    ]
    return with_shared_words(clauses)


def _subjects(terms: list[Term]) -> list[int]:
    subjects: list[int] = []
    start = 0  # of the phrase, which runs from the last joint or subject
    for index, term in enumerate(terms):
        if term.kind == "joint" and term.value != "or":
            start = index
        elif term.kind in ("lesion", "other", "organ") and not _modifies_next(terms, index):
            before = terms[subjects[-1]] if subjects else None
            if term.kind == "organ":
                is_subject = _organ_stands_alone(terms, start, index, before)
            else:
                is_subject = not (
                    _is_aside(terms[start:index], term, before)
                    or (subjects == [0] and _is_the_labels_own(terms, index))
                )
            if is_subject:
                subjects.append(index)
                start = index
    return subjects


def _modifies_next(terms: list[Term], index: int) -> bool:
    """True for the first noun of "low density nodule"."""
    term = terms[index]
    following = first(terms[index + 1 : index + 3], "lesion") if term.value == "opacity" else None
    return following is not None and following.at == term.end


def _organ_stands_alone(terms: list[Term], start: int, index: int, before: Term | None) -> bool:
    """True in "the aorta measures 4 cm", false in "thyroid nodule" and "nodule in the thyroid"."""
    if (before or terms[0].value == "this") and any(
        term is before or term.kind in ("preposition", "relation") for term in terms[start:index]
    ):
        return False
    if before and _is_an_address(terms, start, index):
        return False
    for term in terms[index + 1 : index + 12]:
        if term.kind in ("lesion", "other"):
            return False
        if term.kind == "joint" and term.value != "or":
            break
    return True


def _is_an_address(terms: list[Term], start: int, index: int) -> bool:
    """True for the organ in "nodule, left adrenal gland", where nothing else places the nodule."""
    if terms[index].value != "nodular" or [it.kind for it in terms[start + 1 : index]] != ["side"]:
        return False
    is_placed = any(it.kind in ("lobe", "zone", "side", "lung") for it in terms[:start])
    is_last = terms[index].end == terms[-1].end or terms[index + 1].value == "comma"
    return terms[start].value == "comma" and is_last and not is_placed


def _is_aside(phrase: list[Term], noun: Term, before: Term | None) -> bool:
    """True if the noun only says more of the last: "likely a granuloma", "within the nodule"."""
    if before is None:
        return _introduces(phrase, noun)
    relation = next((term for term in reversed(phrase) if term.kind == "relation"), None)
    own = [term for term in phrase if term.at >= (relation or before).end]
    if first(own, "size") and before.kind != "lesion":
        return False
    if relation and noun.at - relation.end < _REACH and not first(own, "size"):
        is_near_lesion = relation.value == "near" and noun.kind == "lesion"
        return not is_near_lesion or bool(first(own, "article", "definite", "this"))
    if before.kind != "lesion" or noun.kind != "lesion":
        return False
    is_synonym = noun.at - before.end == 1 and first(own, "joint", "or")
    if noun.at == before.end or is_synonym or (first(own[:1], "joint", "colon") and not own[1:]):
        return True  # "nodule or opacity", "Nodule 1: solid nodule"
    refers_back = first(own, "article", "definite", "this") and not first(own, "joint", "example")
    return bool(refers_back) and not any(term.kind in ("lobe", "side", "size") for term in own)


def _is_the_labels_own(terms: list[Term], index: int) -> bool:
    """True for the second noun of "Nodule 2: LLL, typical PFN, 5 mm"."""
    is_label = terms[0].value == terms[index].value == "nodule" and terms[1].value == "colon"
    return is_label and all(it.kind in ("lobe", "joint", "lung") for it in terms[1:index])


def _introduces(phrase: list[Term], noun: Term) -> bool:
    """True in "findings suspicious for cancer", which describes no lesion."""
    relation = first(phrase, "relation")
    if relation is None or noun.at - relation.end >= _REACH or first(phrase, "size"):
        return False
    return noun.kind == "lesion" and relation.value == "is" and noun.value.startswith("opacit")


def cut_between(terms: list[Term], left: int, right: int) -> int:
    """The index at which the words about `terms[right]` begin."""
    if terms[right].kind == "organ" and terms[right - 1].value == "open":
        return right - 1  # "SUV 4.5 (liver 2.9)"
    best, best_strength, depth = None, 0.0, 0
    sized = False
    for index in range(left + 1, right):
        term = terms[index]
        strength = 0.0
        if term.kind == "bracket":
            depth = max(0, depth + (1 if term.value == "open" else -1))
        elif term.kind == "joint" and not depth:
            strength = _STRENGTH[term.value]
            if terms[index + 1].kind in _OPENERS and terms[index + 1].at == term.end:
                strength += 2.5
        elif term.kind == "wrap":
            strength = 0.5
        # "and 4 mm, solid nodule": a comma among the adjectives that follow a size is no cut.
        sized = term.kind == "size" or (sized and term.kind == "joint" and term.value == "comma")
        if (
            strength
            and strength >= best_strength
            and not (sized and best and _is_adjective(terms, index))
        ):
            best, best_strength = index, strength
    return _start_of_modifiers(terms, left, right) if best is None else best


def _is_adjective(terms: list[Term], comma: int) -> bool:
    return terms[comma - 2].kind in ("joint", "article") and terms[comma + 1].kind != "size"


def _start_of_modifiers(terms: list[Term], left: int, right: int) -> int:
    """With no joint, a thing's words begin at its article, or else at its size."""
    if terms[left].kind == terms[right].kind == "lesion" and left + 2 < right:
        sizes_follow = terms[left + 1].kind == "size" and first(
            terms[right + 1 : right + 2], "size"
        )
        if sizes_follow and terms[left + 2].kind == "lobe":
            return left + 2  # "RUL nodule 3 mm RLL nodule 7 mm"
    for kinds in (("negation",), ("article", "relation"), ("size",)):
        for index in range(right - 1, left, -1):
            if terms[index].kind in kinds and terms[index].value != "definite":
                return index
    return right
