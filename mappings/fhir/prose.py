"""What an Observation of a nodule says in words, where no code of ours says it."""

from collections.abc import Iterator

from mappings.fhir.resources import Answer, Observation
from mappings.reports.reader import read_report
from mappings.terminology import meaning_of_words
from scoring.facts import Facts, Source, ends_of
from scoring.vocabulary import SIZE

MAX_STATEMENTS = 20
MAX_CHARS = 1_000  # of one statement


class Prose:
    """Each statement is read as a report's sentence. It is `complete` if all could be."""

    def __init__(self) -> None:
        self._statements: list[tuple[str, Source, bool]] = []
        self.complete = True

    def add(self, text: str, source: Source, *, sizes: bool = True) -> None:
        if len(text) > MAX_CHARS or len(self._statements) >= MAX_STATEMENTS:
            self.complete = False
        elif any(map(str.isalpha, text)):
            self._statements.append((text, source, sizes))

    def add_answer(self, answer: Observation | Answer, source: Source, *, named: bool) -> None:
        """With `named`, the question is read too: "Spiculation: yes"."""
        value = _in_words(answer)
        if not named:
            self.add(value, source)
        elif value:
            name = answer.code.text or answer.code.name
            # "Distance to pleura: 14 mm" is no size.
            self.add(f"{name}: {value}", source, sizes=meaning_of_words("measure", name) == "size")

    def readings(self) -> Iterator[Facts]:
        for text, source, sizes in self._statements:
            reading = read_report(f"FINDINGS:\nThere is a lung nodule, {text}", source)
            nodules = [it for it in reading.nodules if any(_tells(it, name) for name in it)]
            if reading.unread or len(nodules) > 1:
                self.complete = False
            elif nodules:
                # Only a coded absence or a report resolves a nodule.
                dropped = ("resolved",) if sizes else ("resolved", *SIZE)
                facts = nodules[0]
                yield {n: it for n, it in facts.items() if n not in dropped and _tells(facts, n)}


def _tells(facts: Facts, name: str) -> bool:
    return name != "long_axis_mm" or ends_of(facts[name]) is not None


def _in_words(answer: Observation | Answer) -> str:
    if answer.value_boolean is not None:
        return "yes" if answer.value_boolean else "no"
    if (quantity := answer.value_quantity) and quantity.value is not None:
        return f"{quantity.comparator}{quantity.value:g} {quantity.unit or quantity.code}"
    value = answer.value_codeable_concept
    return answer.value_string or value.text or value.name
