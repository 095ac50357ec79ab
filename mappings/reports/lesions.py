"""Mentions joined into lesions: the next sentence, a list's members, the impression, addenda."""

from msgspec import Struct

from mappings.reports.attributes import SIZES, one_of
from mappings.reports.mentions import Mention
from mappings.reports.sections import Section
from mappings.reports.terms import first
from scoring.facts import Facts, ends_of, recorded, unknown, value_of
from scoring.vocabulary import LOBES

# An impression rounds: 7.6 mm becomes 8 mm.
_ROUNDING_MM = 0.55
# What a group says of each of its members.
_INHERITED = ("reported_change", "new", "composition", "calcification", "spiculated")


class Lesion(Struct, eq=False):
    """`section` holds its latest mention. `mention` is its first."""

    facts: Facts
    mention: Mention
    section: Section
    members: list["Lesion"] = []


class Lesions:
    """Takes the mentions of the findings, then of the impression, then of the addenda."""

    def __init__(self) -> None:
        self.all: list[Lesion] = []
        self._section: Section | None = None
        self._subjects: list[Lesion] = []  # what "it" or "these" would mean now
        self._group: Lesion | None = None  # the group whose members may follow
        self._sizes_elsewhere: set[float] = set()

    def add(self, mention: Mention, facts: Facts, section: Section) -> None:
        if section is not self._section:
            self._section, self._subjects = section, []
            self._group = self._group if section.site == "lung" else None
        if mention.site == "elsewhere":
            self._leave_the_lung(mention)
        elif mention.stance == "denied":
            self._deny(mention, facts, section)
        elif not mention.noun:
            self._go_on(mention, facts, section)
        else:
            self._name(mention, facts, section)

    def _leave_the_lung(self, mention: Mention) -> None:
        for term in mention.terms:
            if term.kind == "size":
                self._sizes_elsewhere.update(term.value.mm)
        is_aside = self._subjects and self._subjects[-1].mention.sentence is mention.sentence
        if not (is_aside or mention.stance == "denied") or first(mention.terms, "size"):
            self._subjects, self._group = [], None

    def _deny(self, mention: Mention, facts: Facts, section: Section) -> None:
        """An addendum's "there is no nodule in the lingula" withdraws one."""
        self._subjects = []
        is_qualified = first(mention.terms, "article", "another") or facts.keys() - {"lobe", *SIZES}
        if section.kind == "addendum" and "lobe" in facts and not is_qualified:
            self.all = [lesion for lesion in self.all if not _agrees(lesion.facts, facts)]

    def _go_on(self, mention: Mention, facts: Facts, section: Section) -> None:
        """A sentence with no subject is a list's item, or says more of the last lesion."""
        last = self._subjects[-1] if self._subjects else None
        is_placed_size = _is_sized(facts) and "lobe" in facts
        if section.kind == "addendum" and not last and facts:
            mention.noun = "opacity"
            self._name(mention, facts, section)
        elif _is_sized(facts) and self._is_another(last, mention, facts):
            if self._group or last or (is_placed_size and "nodul" in section.heading.lower()):
                mention.noun = "nodule"
                self._name(mention, facts, section)
        elif last and not (first(mention.terms, "advice") and not _is_sized(facts)):
            is_of_all = first(mention.terms, "article", "these")
            for lesion in self._subjects if is_of_all else [last]:
                if _agrees_on_lobe(lesion.facts, facts):
                    _merge(lesion.facts, facts, overrides=section.kind == "addendum")

    def _is_another(self, last: Lesion | None, mention: Mention, facts: Facts) -> bool:
        if last is None or first(mention.terms, "article", "another"):
            return True
        if last.mention.is_plural:
            return "lobe" in facts or mention.sentence.is_item
        if first(mention.terms[:1], "article", "this"):
            return False
        return "lobe" in facts and "lobe" in last.facts and _is_sized(last.facts)

    def _name(self, mention: Mention, facts: Facts, section: Section) -> None:
        lesion = self._known(mention, facts, section)
        if lesion:
            if mention.is_plural and not lesion.mention.is_plural:
                facts = {name: facts[name] for name in facts.keys() & {"reported_change"}}
            elif lesion.mention.is_plural and not mention.is_plural and not _is_sized(facts):
                facts = {}
            _merge(lesion.facts, facts, overrides=section.kind == "addendum")
            lesion.section = section if not mention.is_plural else lesion.section
        elif self._is_a_lesion(mention, facts):
            lesion = Lesion(facts, mention, section)
            self._join_group(lesion)
            self.all.append(lesion)
        shares_sentence = self._subjects and self._subjects[-1].mention.sentence is mention.sentence
        self._subjects = [*(self._subjects if shares_sentence else []), lesion] if lesion else []

    def _is_a_lesion(self, mention: Mention, facts: Facts) -> bool:
        size = value_of(facts, "long_axis_mm")
        if mention.site == "unstated":
            is_elsewhere = size in self._sizes_elsewhere or (not size and self._sizes_elsewhere)
            if is_elsewhere or not mention.noun.startswith("nodule"):
                return False
        is_measured = any(it.part != "suv" and it.when == "now" for it in mention.measurements)
        if is_measured:
            return True
        if first(mention.terms, "granuloma"):
            return False
        if mention.noun.startswith("opacit"):
            signs = value_of(facts, "spiculated") or value_of(facts, "composition") == "part-solid"
            return bool(signs) and not mention.is_plural
        return True

    def _join_group(self, lesion: Lesion) -> None:
        group, mention = self._group, lesion.mention
        is_separate = first(mention.terms, "article", "another") and not (group and group.members)
        if group and not is_separate and _can_hold(group, lesion):
            group.members.append(lesion)
            is_listed = mention.sentence.is_item or group.mention.sentence.text.endswith(":")
            if is_listed or any(
                first(it.mention.terms, "joint", "example") for it in group.members
            ):
                changed = lesion.facts.keys() & {"new", "reported_change", "prior_long_axis_mm"}
                for name in _INHERITED[2 if changed & {"new", "reported_change"} else 0 :]:
                    if name in group.facts:
                        lesion.facts.setdefault(name, group.facts[name])
            if "lobe" in group.facts:
                lesion.facts.setdefault("lobe", group.facts["lobe"])
        elif mention.is_plural:
            self._group = lesion

    def _known(self, mention: Mention, facts: Facts, section: Section) -> Lesion | None:
        """The lesion that this mention repeats, if any."""
        lead = mention.terms[
            : next((i for i, it in enumerate(mention.terms) if it.kind == "lesion"), 0)
        ]
        is_another = first(lead, "article", "another")
        if is_another and section.kind == "addendum":
            return None
        refers_back = first(lead[::-1], "article", "definite", "this", "these") and not is_another
        refers_back = (
            refers_back
            and not first(lead, "preposition")
            or first(lead[:1], "article", "definite", "this")
        )
        last = self._subjects[-1] if self._subjects else None
        if last and not last.mention.is_plural and not is_another and _agrees(last.facts, facts):
            is_bare = not _is_sized(last.facts) and last.mention.sentence.text.rstrip().endswith(
                ":"
            )
            if refers_back or is_bare:
                return last
        others = [
            it
            for it in self.all
            if it.section is not section
            or (
                refers_back
                and it.mention.sentence is not mention.sentence
                and not it.mention.is_plural
            )
        ]
        if section.kind not in ("impression", "recommendation", "addendum"):
            same = [it for it in others if _agrees(it.facts, facts)]
            is_repeat = refers_back or (
                "lobe" in facts and (_is_sized(facts) or "suv_max" in facts)
            )
            return same[-1] if same and is_repeat and not is_another else None
        if not _is_sized(facts):
            others = self.all
        same = [it for it in others if _agrees(it.facts, facts)]
        if same:
            return max(same, key=lambda it: _likeness(it, mention, facts))
        return _contradicted(others, mention, facts, section)


def _contradicted(
    lesions: list[Lesion], mention: Mention, facts: Facts, section: Section
) -> Lesion | None:
    """The one lesion that a summary or an addendum gives another size or another lobe."""
    single = [it for it in lesions if not it.mention.is_plural]
    if mention.is_plural:
        return None
    wrong = [
        max(it.term.value.mm, default=0)
        for it in mention.measurements
        if it.when == "wrong" and it.term.kind == "size"
    ]
    for candidates in (
        [it for it in single if value_of(it.facts, "long_axis_mm") in wrong],
        [it for it in single if "lobe" in facts and _agrees_on_lobe(it.facts, facts)],
        [
            it
            for it in single
            if _is_sized(facts) and _is_sized(it.facts) and _agrees_on_size(it.facts, facts)
        ],
    ):
        if len(candidates) == 1:
            return candidates[0]
    corrects = section.kind == "addendum" and not first(mention.terms, "article", "indefinite")
    return single[0] if corrects and len(single) == 1 else None


def _likeness(lesion: Lesion, mention: Mention, facts: Facts) -> tuple[bool, int, bool, float]:
    shared = sum(
        value_of(lesion.facts, name) == fact.value for name, fact in facts.items() if fact.value
    )
    is_alike = lesion.mention.is_plural == mention.is_plural
    return _is_sized(lesion.facts), shared, is_alike, _largest(lesion.facts)


def _can_hold(group: Lesion, lesion: Lesion) -> bool:
    if not _agrees_on_lobe(group.facts, lesion.facts):
        return False
    if not _is_sized(group.facts):
        return _is_sized(lesion.facts) or not lesion.mention.is_plural
    is_example = group.members or first(lesion.mention.terms, "joint", "example")
    is_listed = is_example or group.mention.sentence.text.endswith(":")
    return bool(is_listed) and _largest(lesion.facts) <= _largest(group.facts) + _ROUNDING_MM


def _is_sized(facts: Facts) -> bool:
    return "long_axis_mm" in facts or "mean_diameter_mm" in facts


def _largest(facts: Facts) -> float:
    return max((ends[1] for name in SIZES if (ends := ends_of(facts.get(name)))), default=0)


def _lobes(facts: Facts) -> set[str]:
    fact = facts.get("lobe")
    lobes = set(LOBES) if fact is None else {str(it) for it in fact.within or (fact.value,)}
    return lobes | {"lingula"} if "LUL" in lobes else lobes


def _agrees(one: Facts, other: Facts) -> bool:
    is_same_fate = bool(value_of(one, "resolved")) == bool(value_of(other, "resolved"))
    return is_same_fate and _agrees_on_lobe(one, other) and _agrees_on_size(one, other)


def _agrees_on_lobe(one: Facts, other: Facts) -> bool:
    return not _lobes(one).isdisjoint(_lobes(other))


def _agrees_on_size(known: Facts, facts: Facts) -> bool:
    """A summary may give the long axis, the mean of the axes, or the solid part."""
    size = ends_of(facts.get("long_axis_mm") or facts.get("mean_diameter_mm"))
    spans = [ends for name in SIZES if (ends := ends_of(known.get(name)))]
    if size is None or not spans:
        return True
    low, high = min(ends[0] for ends in spans), max(ends[1] for ends in spans)
    return size[0] <= high + _ROUNDING_MM and size[1] >= low - _ROUNDING_MM


def _merge(known: Facts, facts: Facts, *, overrides: bool) -> None:
    """Add what is new. What disagrees is replaced by an addendum, and otherwise becomes unknown."""
    if _is_sized(known) and _is_sized(facts):
        name = "long_axis_mm" if "long_axis_mm" in facts else "mean_diameter_mm"
        is_same = _agrees_on_size(known, facts)
        if overrides and (not is_same or value_of(facts, name)):
            if not is_same:
                for stale in SIZES:
                    known.pop(stale, None)
        elif not is_same and name in known:
            sizes = sorted((_largest(known), _largest(facts)))
            sources = [it for size in SIZES if size in known for it in known.pop(size).sources]
            both = sources[0], *facts[name].sources
            known["long_axis_mm"] = unknown(
                *both, within=tuple(sizes), note="The report gives two sizes"
            )
            facts = {key: fact for key, fact in facts.items() if key not in SIZES}
        elif "short_axis_mm" in facts and "short_axis_mm" not in known:
            known.pop("long_axis_mm", None)
        elif (
            name not in known
            and name == "long_axis_mm"
            and _largest(facts) <= _largest(known) + _ROUNDING_MM
        ):
            facts = {key: fact for key, fact in facts.items() if key != name}
    for name, fact in facts.items():
        old = known.get(name)
        is_exact = fact.value is not None
        if old is None or (
            is_exact
            and (overrides or (old.value is None and _allows(old.within, fact.value, name)))
        ):
            known[name] = fact
        elif name == "composition" and fact.value == "part-solid" and old.value == "ground-glass":
            known[name] = fact
        elif name == "lobe" and not _agrees_on_lobe(known, facts):
            lobes = {*(old.within or (old.value,)), *(fact.within or (fact.value,))}
            known[name] = one_of(
                tuple(it for it in LOBES if it in lobes), *old.sources, *fact.sources
            )
        elif (
            is_exact
            and old.value is not None
            and name in ("spiculated", "composition")
            and old.value != fact.value
        ):
            known[name] = unknown(*old.sources, *fact.sources, note="The report says both")


def _allows(within: tuple[object, ...], value: object, name: str) -> bool:
    return not within or name != "lobe" or value in within


def without_listed_groups(lesions: list[Lesion]) -> list[Lesion]:
    """Drop a group whose members are listed. The smallest member stands for any that are not."""
    kept = []
    for lesion in lesions:
        members = lesion.members
        is_measured = value_of(lesion.facts, "long_axis_mm") is not None
        largest = max((_largest(it.facts) for it in members), default=0)
        if members and (not is_measured or largest >= _largest(lesion.facts) - _ROUNDING_MM):
            count = lesion.facts["nodule_count"]
            smallest = min(members, key=lambda it: _largest(it.facts))
            is_title = lesion.mention.sentence.text.endswith(":") and not first(
                lesion.mention.terms, "joint", "example"
            )
            if count.value and (rest := int(count.value) - len(members)) > 0:
                smallest.facts["nodule_count"] = recorded(rest + 1, *count.sources)
            elif not count.value and len(members) == 1 and not is_title:
                smallest.facts.setdefault("nodule_count", count)
        elif lesion.facts.keys() - {
            "nodule_count",
            "composition",
            "new",
            "reported_change",
        } or not _is_title(lesion.mention):
            kept.append(lesion)
    return kept


def _is_title(mention: Mention) -> bool:
    """True for "Nodules:" or a title such as "CT lung nodule follow-up", which describe none."""
    text = mention.sentence.text
    return (
        text.endswith(":")
        or bool(first(mention.terms, "action") or first(mention.terms, "advice"))
        or (mention.sentence.opens_line and not text.endswith(".") and len(text.split()) <= 2)
    )
