"""Lines to sentences."""

import re
from collections.abc import Callable

from msgspec import Struct

from mappings.reports.lines import whole_lines
from mappings.reports.terms import Term
from scoring.facts import Source

# A longer run without a full stop is cut, which bounds the work of every later stage.
LONGEST_SENTENCE = 1200

_END = re.compile(
    r"""[.!?](?=[\sA-Z])(?<!\bvs\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bapprox\.)(?<!\bDr\.)(?<!\bim\.)(?<!\bca\.)
        (?!(?<=\b[Nn]o\.)\s\d)(?!(?<=\bmax\.)\s)(?!(?<=\b[mc]m\.)\s{1,3}[a-z])
        (?!(?<=\b[RrLl][Tt]\.))
        (?!(?<=\ \d\.)\ \d\ ?cm)
        (?:\s++|(?<=[a-z]{2}\.)|(?<=[A-Z]{3}\.)(?=[A-Z][a-z]))""",
    re.VERBOSE,
)
# In text that has lost its line breaks, a heading in capitals still starts a sentence.
_RUN_IN_HEADING = re.compile(
    r" (?<=[a-z0-9)] )(?=(?:[A-Z]{5,20}+(?: [A-Z]{2,20}+){0,2}|Findings|Impression|Conclusion):)"
)


class Sentence(Struct, gc=False):
    """`text` is what is read. It is the `quote` too, except in a table and after a heading."""

    text: str
    quote: str
    opens_line: bool = False
    is_item: bool = False
    terms: list[Term] = []  # filled in once its section is known to be worth reading
    kinds: set[str] = set()  # of those terms


Cite = Callable[[Sentence], Source]


def sentences_of(text: str) -> list[Sentence]:
    sentences = []
    for line, reworded, is_item in whole_lines(text):
        if reworded:
            sentences.append(Sentence(reworded[:LONGEST_SENTENCE], line, True, True))
            continue
        opens = True
        if line.count(":") > 1:
            line = _RUN_IN_HEADING.sub(". ", line)
        for part in map(str.strip, _split(line)):
            if len(part) > 3 or part[:1].isalpha():  # not the number of a run-in list
                sentences.append(Sentence(part, part, opens, is_item and opens))
                opens = False
    return sentences


def _split(line: str) -> list[str]:
    parts = []
    start = 0
    while start < len(line):
        found = _END.search(line, start)
        end = found.end() if found else len(line)
        while end - start > LONGEST_SENTENCE:
            most = start + LONGEST_SENTENCE
            stop = line.rfind(", ", start + LONGEST_SENTENCE // 2, most) + 1 or most
            parts.append(line[start:stop])
            start = stop
        parts.append(line[start:end])
        start = end
    return parts
