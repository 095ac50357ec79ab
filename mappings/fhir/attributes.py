"""What the answers of one coded nodule say of it."""

from functools import cache

from msgspec.structs import replace

from mappings.fhir.index import Index
from mappings.fhir.prose import Prose
from mappings.fhir.quantities import read_number
from mappings.fhir.resources import Answer, Observation
from scoring.facts import Fact, Facts, Source, Value, ends_of, number_of, recorded, unknown
from scoring.series.matching import lobes_of, size_of
from scoring.vocabulary import INPUTS, SIZE, ImplausibleValueError, check, check_sizes

# Questions that take a number: the fact that each gives, and its measure.
NUMBERS = {
    "long_axis_mm": ("long_axis_mm", "mm"),
    "size": ("long_axis_mm", "mm"),
    "short_axis_mm": ("short_axis_mm", "mm"),
    "other-axis": ("short_axis_mm", "mm"),
    "mean_diameter_mm": ("mean_diameter_mm", "mm"),
    "solid_part_mm": ("solid_part_mm", "mm"),
    "volume_mm3": ("volume_mm3", "mm3"),
    "suv_max": ("suv_max", "suv"),
}
# These give way to a question that names its axis, and among themselves the largest counts.
VAGUE = ("size", "other-axis")
# What is unknown when the answer to a question cannot be understood.
AT_STAKE = {
    "composition": ("composition",),
    "margin": ("spiculated", "lobulated", "clear_border"),
    "calcification": ("calcification",),
    "vacuole": ("vacuole",),
    "nodule_count": ("nodule_count",),
}
# The answer "present" or "absent" to a question.
BY_PRESENCE = {
    "calcification": {"present": "calcification=benign|other", "absent": "calcification=none"},
    "vacuole": {"present": "vacuole=yes", "absent": "vacuole=no"},
}


class Attributes:
    """Collects statements, and gives one fact for each name."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._stated: dict[str, list[Fact]] = {}
        self._vague: dict[str, list[Fact]] = {}
        self.presence = "present"
        self.prose = Prose()

    def read(self, observation: Observation, source: Source, *, is_nodule: bool) -> None:
        meaning = self._index.terminology.meaning
        answers = observation.answers
        asked = [(meaning("nodule_questions", it.code) or ("",))[0] for it in answers]
        if is_nodule and not asked[0]:  # a nodule's own value is its size or its presence
            is_size = observation.value_quantity or observation.value_range
            asked[0] = "size" if is_size else "presence"
            if is_size:  # its code can still say something, as "multiple nodules" does
                self._state(meaning("nodule_answers", observation.code), source)
        pairs = list(zip(asked, answers, strict=True))
        for question, answer in pairs:
            if question == "suv_max":
                derivations = {self._word(it) for about, it in pairs if about == "derivation"}
                self._read_suv(observation, answer, source, derivations)
            elif question in NUMBERS:
                self._read_number(observation, answer, question, source)
            else:
                self._read_code(observation, answer, question, source)
        for note in observation.note:
            self.prose.add(note.text, source)

    def with_words(self, coded: Facts) -> Facts:
        """Words fill only what no code has settled, and two sources' sizes are never mixed."""
        said: dict[str, list[Fact]] = {}
        for facts in self.prose.readings():
            if lobes_of(facts) & lobes_of(coded):  # or else it is of another nodule
                for name, fact in facts.items():
                    said.setdefault(name, []).append(fact)
        if not said:
            return coded
        settled = {name for name, it in coded.items() if it.value is not None or name in SIZE}
        if size_of(coded):
            settled |= {*SIZE} - {"solid_part_mm"}
        return coded | {name: _agree(it) for name, it in said.items() if name not in settled}

    def facts(self, nodule: Observation) -> Facts:
        facts = {}
        for name, said in self._vague.items():
            facts[name] = max(said, key=_top)
        for name, said in self._stated.items():
            facts[name] = _agree(said)
        while len(facts.keys() & SIZE.keys()) > 1:
            try:
                check_sizes({name: size for name in SIZE if (size := number_of(facts, name))})
            except ImplausibleValueError as error:
                self._index.refuse(nodule, str(error))
                name = str(error).partition(":")[0]
                facts[name] = unknown(*facts[name].sources, note=str(error))
            else:
                break
        return facts

    def _read_number(
        self, holder: Observation, answer: Observation | Answer, question: str, source: Source
    ) -> None:
        name, measure = NUMBERS[question]
        try:
            fact = read_number(answer, name, measure, source)
        except ImplausibleValueError as error:
            self._index.refuse(holder, str(error))
            fact = unknown(source, note=str(error))
        if fact:
            (self._vague if question in VAGUE else self._stated).setdefault(name, []).append(fact)

    def _read_suv(
        self, holder: Observation, answer: Observation | Answer, source: Source, kinds: set[str]
    ) -> None:
        if kinds and "maximum" not in kinds:
            return
        before = len(self._stated.get("suv_max", ()))
        self._read_number(holder, answer, "suv_max", source)
        said = self._stated.get("suv_max", [])
        if not kinds and len(said) > before and said[-1].value is not None:
            said[-1] = replace(said[-1], state="assumed", note="an SUV, taken as the maximum")

    def _read_code(
        self, holder: Observation, answer: Observation | Answer, question: str, source: Source
    ) -> None:
        meaning = self._index.terminology.meaning
        value = answer.value_codeable_concept
        word = self._word(answer)
        statements = meaning("nodule_answers", value)
        if question == "presence" and word in ("absent", "uncertain"):
            self.presence = word
        elif word in BY_PRESENCE.get(question, ()):
            statements = (BY_PRESENCE[question][word],)
        elif question == "calcification":
            statements = meaning("calcification_answers", value) or statements
        elif word != "absent" and (word or not question or question == "presence"):
            # The question can be the statement, as in "spiculated: true".
            statements = statements or meaning("nodule_answers", answer.code)
        if not statements and not (question == "presence" and word):
            statements = self._not_understood(holder, answer, question, source)
        elif not question and answer.value_quantity:  # its code gave a sign, and not the size
            self.prose.add_answer(answer, source, named=True)
        self._state(statements, source)

    def _not_understood(
        self, holder: Observation, answer: Observation | Answer, question: str, source: Source
    ) -> tuple[str, ...]:
        """Leaves the answer to be read as words, and gives what is unknown until then."""
        value = answer.value_codeable_concept
        if question == "presence":
            if self._index.terminology.meaning("imaging_observations", value):
                return ()
            self.prose.add_answer(answer, source, named=False)
            # Most often, a nodule's own coded value is its composition.
            return ("composition=?",) if value.coding or value.text else ()
        if question in ("", "lobe", *AT_STAKE):
            self.prose.add_answer(answer, source, named=True)
        if question in AT_STAKE and (value.coding or value.text):
            self._index.note_unmapped(holder, value)
        elif not (answer.value_string or answer.data_absent_reason):
            return ()
        return tuple(f"{name}=?" for name in AT_STAKE.get(question, ()))

    def _state(self, statements: tuple[str, ...], source: Source) -> None:
        for statement in statements:
            name, _, text = statement.partition("=")
            if text and name != "lobe":
                self._stated.setdefault(name, []).append(_fact(name, text, source))

    def _word(self, answer: Observation | Answer) -> str:
        if answer.value_boolean is not None:
            return "present" if answer.value_boolean else "absent"
        words = self._index.terminology.meaning("qualifiers", answer.value_codeable_concept)
        return words[0] if words else ""


def _fact(name: str, text: str, source: Source) -> Fact:
    """The fact of a statement in a table: a value, alternatives joined by "|", or "?"."""
    if text == "?":
        return unknown(source, note="the coded answer does not tell")
    if "|" in text:
        return unknown(source, within=tuple(_value(name, part) for part in text.split("|")))
    return recorded(_value(name, text), source)


@cache  # of our own tables
def _value(name: str, text: str) -> Value:
    kind = INPUTS[name].kind
    return check(
        name, text == "yes" if kind == "flag" else text if kind == "choice" else float(text)
    )


def _top(fact: Fact) -> float:
    return (ends_of(fact) or (0, 0))[1]


def _agree(said: list[Fact]) -> Fact:
    """A value beats a doubt, and two different values make one."""
    if len(said) == 1:
        return said[0]
    definite = [fact for fact in said if fact.state == "recorded"]
    definite = definite or [fact for fact in said if fact.value is not None]
    values = sorted({fact.value for fact in definite if fact.value is not None})
    if len(values) > 1:
        sources = dict.fromkeys(source for fact in definite for source in fact.sources)
        within = tuple(values) if isinstance(values[0], str) else (values[0], values[-1])
        within = () if isinstance(values[0], bool) else within
        return unknown(*sources, within=within, note="the record gives different values")
    return definite[0] if definite else max(said, key=lambda fact: len(fact.within))
