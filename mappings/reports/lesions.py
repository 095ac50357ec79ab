"""Mentions gathered into lesions, as a reader does who goes from the findings to the addenda."""

from msgspec.structs import replace

from mappings.reports.groups import Lesion, join
from mappings.reports.mentions import Mention
from mappings.reports.merging import (
    agree,
    agree_on_lobe,
    is_sized,
    largest_mm,
    merge,
)
from mappings.reports.repeats import article_of, repeated
from mappings.reports.restating import (
    denies_the_recalled,
    is_a_sequel,
    is_update,
    restating,
    updating,
    withdraw,
    worrying,
)
from mappings.reports.sections import Section
from mappings.reports.sentences import Cite, Sentence
from mappings.reports.terms import first
from scoring.facts import Facts, value_of

_ONLY_OF_A_NODULE = ("composition", "spiculated", "volume_mm3")


class Lesions:
    """Takes the mentions of the findings, then those of the impression, then of the addenda."""

    def __init__(self, cite: Cite) -> None:
        self._cite = cite
        self.all: list[Lesion] = []
        self._section: Section | None = None
        self._sentence: Sentence | None = None
        self._subjects: list[Lesion] = []  # what "it" or "these" would mean now
        self._group: Lesion | None = None  # the group whose members may follow
        self._unsized: Lesion | None = None  # an opacity that counts once it has a size and a place
        self._lists_lesions = False  # whether a bare "RUL: 5 mm" would be a lesion now
        self._sizes_elsewhere: set[float] = set()
        self._nouns_elsewhere: set[str] = set()

    def add(self, mention: Mention, facts: Facts, section: Section) -> None:
        if section is not self._section:
            self._section, self._subjects = section, []
            self._group = self._group if section.site == "lung" else None
        last = self._subjects[-1] if self._subjects else None
        is_next = last and last.mention.sentence is self._sentence is not mention.sentence
        if last and is_next and denies_the_recalled(last, mention.sentence):
            withdraw(last, self._cite(mention.sentence))
        self._sentence = mention.sentence
        if mention.site == "elsewhere":
            self._leave_the_lung(mention)
        elif mention.stance == "denied":
            self._deny(mention, facts, section)
        elif mention.noun and not self._follows_up(mention, facts):
            self._lists_lesions = True
            self._name(mention, facts, section)
        else:
            self._go_on(mention, facts, section)

    def _follows_up(self, mention: Mention, facts: Facts) -> bool:
        """True for "the nodule has grown to 15 mm", straight after a sentence on one nodule."""
        if len(self._subjects) != 1 or self._shares_sentence(mention):
            return False
        return not self._subjects[0].mention.is_plural and is_a_sequel(mention, facts)

    def _leave_the_lung(self, mention: Mention) -> None:
        """A passing "with atelectasis" or "no effusion" does not change the subject."""
        sizes = [mm for term in mention.terms if term.kind == "size" for mm in term.value.mm]
        self._sizes_elsewhere.update(sizes)
        is_stated = mention.stance != "denied" and "lesion" in mention.sentence.kinds
        if is_stated and not first(mention.terms, "negation"):
            self._nouns_elsewhere.update(it.value for it in mention.terms if it.kind == "lesion")
        is_passing = mention.stance == "denied" or self._shares_sentence(mention)
        if sizes or not is_passing:
            is_subheading = mention.sentence.text.endswith(":") and len(mention.terms) == 1
            self._subjects, self._group = [], None
            self._lists_lesions = self._lists_lesions and is_subheading

    def _shares_sentence(self, mention: Mention) -> bool:
        return bool(self._subjects) and self._subjects[-1].mention.sentence is mention.sentence

    def _deny(self, mention: Mention, facts: Facts, section: Section) -> None:
        """An addendum's "there is no nodule in the lingula" withdraws the one that was there."""
        if not self._shares_sentence(mention):
            self._subjects = []
        self._lists_lesions = self._lists_lesions or "new" in mention.sentence.kinds
        if section.kind != "addendum" or mention.noun != "nodule":
            return
        is_plain = all(
            it.kind in ("joint", "negation", "lesion", "lung", "lobe", "preposition")
            or it.value == "definite"
            for it in mention.terms
        )
        meant = [lesion for lesion in self.all if agree(lesion.facts, facts)]
        if is_plain and len(meant) == 1:
            self.all.remove(meant[0])

    def _go_on(self, mention: Mention, facts: Facts, section: Section) -> None:
        """A sentence with no subject is a list's item, or says more of the last lesion."""
        amends = section.kind == "addendum"
        if amends and facts and not self._subjects:
            self._name(replace(mention, noun="opacity", site="unstated"), facts, section)
        elif is_sized(facts) and self._is_an_item(mention, facts):
            is_described = "lobe" in mention.sentence.kinds and any(
                map(facts.get, _ONLY_OF_A_NODULE)
            )
            if is_described or (
                self._lists_lesions and (self._subjects or self._group or "lobe" in facts)
            ):
                self._name(replace(mention, noun="nodule"), facts, section)
        elif is_sized(facts) or not first(mention.terms, "advice"):
            is_of_all = first(mention.terms, "article", "these")
            for lesion in self._subjects if is_of_all else self._subjects[-1:]:
                if agree_on_lobe(lesion.facts, facts):
                    merge(
                        lesion.facts,
                        updating(lesion, mention, facts),
                        overrides=amends or is_update(lesion, mention, facts),
                    )
                    self._admit(lesion)

    def _is_an_item(self, mention: Mention, facts: Facts) -> bool:
        if not self._subjects or first(mention.terms, "article", "another"):
            return True
        last = self._subjects[-1]
        if last.mention.is_plural:
            is_larger = largest_mm(facts) > largest_mm(last.facts) > 0
            return is_larger or "lobe" in facts or mention.sentence.is_item
        is_complete = "lobe" in last.facts and is_sized(last.facts)
        return is_complete and "lobe" in facts and not first(mention.terms[:1], "article", "this")

    def _name(self, mention: Mention, facts: Facts, section: Section) -> None:
        last = self._subjects[-1] if self._subjects else None
        named = last or (self.all[-1] if len(self.all) == 1 else None)
        if named and "lobe" in named.facts and first(mention.terms, "same_lobe"):
            facts.setdefault("lobe", named.facts["lobe"])
        is_sample = mention.is_plural and first(mention.terms[:1], "joint", "example")
        if is_sample and self._group and not is_sized(facts) and "lobe" not in facts:
            return  # "representative nodules" are those of the group just named
        lesion = repeated(self.all, last, mention, facts, section)
        if lesion:
            is_vague = mention.site == "unstated" and not is_sized(facts) and "lobe" not in facts
            if is_vague and mention.noun in self._nouns_elsewhere:
                facts = worrying(facts)  # it may be the thyroid's nodule that is calcified
            merge(
                lesion.facts,
                restating(lesion, mention, facts),
                overrides=section.kind == "addendum",
            )
            lesion.section = lesion.section if mention.is_plural else section
            self._admit(lesion)
        elif self._is_a_lesion(mention, facts):
            lesion = Lesion(facts, mention, section)
            if not (self._group and join(self._group, lesion)) and mention.is_plural:
                self._group = lesion
            if not self._is_about_the_known(mention, facts):
                self.all.append(lesion)
        elif _awaits_a_size(mention):
            lesion = self._unsized = Lesion(facts, mention, section)
        earlier = self._subjects if self._shares_sentence(mention) else []
        self._subjects = [*earlier, lesion] if lesion else earlier

    def _admit(self, lesion: Lesion) -> None:
        is_placed = "lobe" in lesion.facts or lesion.mention.site == "lung"
        if lesion is self._unsized and is_sized(lesion.facts) and is_placed:
            self.all.append(lesion)
            self._unsized = None

    def _is_about_the_known(self, mention: Mention, facts: Facts) -> bool:
        """True for "some of the nodules are stable", once nodules have been described."""
        is_vague = mention.is_plural and not is_sized(facts) and "lobe" not in facts
        return is_vague and bool(self.all) and article_of(mention) in ("definite", "these")

    def _is_a_lesion(self, mention: Mention, facts: Facts) -> bool:
        if mention.site == "unstated":
            size = value_of(facts, "long_axis_mm")
            is_elsewhere = size in self._sizes_elsewhere if size else self._sizes_elsewhere
            if is_elsewhere or not mention.noun.startswith("nodule"):
                return False
        if any(it.when != "wrong" and it.part != "suv" for it in mention.measurements):
            return True
        if first(mention.terms, "granuloma"):
            return False
        if mention.noun == "opacity":
            is_marked = (
                value_of(facts, "spiculated") or value_of(facts, "composition") == "part-solid"
            )
            return bool(is_marked or (first(mention.terms, "discrete") and "lobe" in facts))
        return mention.noun != "opacities"


def _awaits_a_size(mention: Mention) -> bool:
    """True for "an opacity in the lingula", which "it measures 16 mm" would make a lesion."""
    is_plain = mention.stance == "stated" and not first(mention.terms, "other")
    return mention.noun in ("opacity", "mass") and is_plain
