"""Templates in which only the layout shows where one nodule's lines end."""

from itertools import pairwise

from msgspec.structs import replace

from mappings.reports.sections import Section
from mappings.reports.sentences import Sentence


def is_a_bare_lobe(sentence: Sentence) -> bool:
    """True for a line that says only "Right upper lobe"."""
    if "lobe" not in sentence.kinds or len(sentence.terms) != 1 or not sentence.opens_line:
        return False
    (lobe,) = sentence.terms
    return sentence.text[-1].isalpha() and lobe.end - lobe.at == len(sentence.text.split())


def parts_by_lobe(section: Section) -> list[Section]:
    """Such lines are headings if the first comes before any lesion, and otherwise fields."""
    sentences = section.sentences
    starts = [index for index, it in enumerate(sentences) if is_a_bare_lobe(it)]
    if not starts or any("lesion" in it.kinds for it in sentences[: starts[0]]):
        return [section]
    return [replace(section, sentences=sentences[: starts[0]])] + [
        replace(section, site="lung", sentences=sentences[at + 1 : end], places=sentences[at].terms)
        for at, end in pairwise([*starts, len(sentences)])
    ]


class Form:
    """Fields that are repeated for each nodule. Takes a section's sentences in order."""

    def __init__(self) -> None:
        self._first_label = ""
        self._kinds: set[str] = set()  # of the terms in this nodule's fields

    def starts_again(self, sentence: Sentence) -> bool:
        """True at the second "Location:", once a size and a lobe were given below the first."""
        if "lesion" in sentence.kinds:
            self._first_label = ""
            return False
        label, colon, _ = sentence.text.partition(":")
        label = label if colon else "lobe" if is_a_bare_lobe(sentence) else ""
        is_again = bool(label) and label == self._first_label and {"size", "lobe"} <= self._kinds
        if is_again or not self._first_label:
            self._first_label, self._kinds = label, set()
        self._kinds |= sentence.kinds
        return is_again
