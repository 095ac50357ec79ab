"""Coded nodules: an Observation, with its members and the structure that it is about."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from mappings.fhir.attributes import Attributes
from mappings.fhir.exams import Exam, Exams
from mappings.fhir.history import meaning_of_disease
from mappings.fhir.index import Index
from mappings.fhir.resources import (
    BodyStructure,
    Condition,
    Identifier,
    Observation,
    Reference,
    each,
)
from mappings.fhir.sites import lobe_fact, lobes_of
from mappings.terminology import Concept, meaning_of_words
from scoring.chart import Finding
from scoring.facts import Facts, Source, recorded, unknown
from scoring.series.matching import lobes_of as possible_lobes
from scoring.series.matching import size_of
from scoring.vocabulary import SIZE

MAX_MEMBER_DEPTH = 4
MAX_JOINED = 200  # loose Observations, each of which is compared with every finding
SEVERAL = (2, 10)  # the count of "multiple nodules"
_NODULES = ("nodule", "nodules")
Origin = Literal["coded", "preliminary"]


class CodedNodules:
    """`verdicts` holds, by exam, a Lung-RADS category that names no single nodule."""

    def __init__(self, index: Index, exams: Exams) -> None:
        self._index = index
        self._exams = exams
        self.findings: list[Finding] = []
        self.verdicts: dict[str, Facts] = {}
        self._roles = {it.key: self._role(it) for it in index.all(Observation)}
        self._pointing_at: dict[str, list[Observation]] = {}
        self._read: set[str] = set()
        self._measures_one: set[str] = set()
        if observations := [it for it in index.all(Observation) if self._roles[it.key]]:
            self._read_all(observations)

    def _read_all(self, observations: list[Observation]) -> None:
        for observation in observations:
            if self._roles[observation.key] in ("attribute", "lung-rads"):
                self._attach(observation)
        roots = [it for it in observations if self._roles[it.key].startswith("nodule")]
        members = {root.key: self._members(root) for root in roots}
        owned = {member.key for found, _ in members.values() for member in found}
        for root in roots:
            found, complete = members[root.key]
            if others := [it for it in found if self._roles.get(it.key) in _NODULES]:
                theirs = {it.key for other in others for it in (other, *members[other.key][0])}
                found = [it for it in found if it.key not in theirs]
                if not self._is_one_itself(root, found):
                    continue
            if root.key not in owned or self._roles[root.key] != "nodule-size":
                self._read_nodule(root, found, complete=complete)
        loose = [it for it in observations if self._is_loose(it) and it.key not in owned]
        if loose:
            self._read_loose(loose)

    def _role(self, observation: Observation) -> str:
        meaning = self._index.terminology.meaning
        code = observation.code
        role = meaning("imaging_observations", code)
        is_question = meaning("nodule_questions", code)
        if role == ("nodule-of-any-organ",) and is_question:
            return "nodule-size"
        if role in ((), ("measurement-group",)) and not is_question:
            role = meaning("imaging_observations", observation.value_codeable_concept)
        if not role and not is_question and meaning_of_words("observation", code.name) == "nodule":
            self._index.note_unmapped(observation, code)
            return "named"
        return role[0] if role else "attribute" if is_question else ""

    def _is_one_itself(self, root: Observation, members: list[Observation]) -> bool:
        """Whether what lists other nodules is a nodule with its own size, and no mere group."""
        meaning = self._index.terminology.meaning
        codes = [answer.code for part in (root, *members) for answer in part.answers]
        asked = {word for code in codes for word in meaning("nodule_questions", code)}
        has_size = root.value_quantity or not asked.isdisjoint(("size", *SIZE))
        return self._roles[root.key] != "nodules" and bool(has_size)

    def _attach(self, observation: Observation) -> None:
        """Give a measurement or a category to what it points at, and a category to its exam."""
        links = (*observation.derived_from, *_structure_links(observation))
        keys = [self._index.target(observation, it) for it in links]
        if self._roles[observation.key] == "lung-rads":
            exam = self._exams.of(observation)
            attributes = Attributes(self._index)
            attributes.read(observation, observation.source(exam.when), is_nodule=False)
            category = attributes.facts(observation).get("reported_category")
            if category and not self._index.is_future(exam.when):
                verdict = self.verdicts.setdefault(exam.id, {"reported_category": category})
                if str(category.value or "") > str(verdict["reported_category"].value or ""):
                    verdict["reported_category"] = category
            keys = [key for key in keys if self._roles.get(key, "").startswith("nodule")]
            if len(keys) > 1:
                return
        for key in keys:
            self._pointing_at.setdefault(key, []).append(observation)

    def _members(self, root: Observation) -> tuple[list[Observation], bool]:
        """Its members at any depth, and whether all of them could be read."""
        if not root.has_member:
            return [], not root.dropped
        found = {root.key: root}
        level, complete = [root], True
        for _ in range(MAX_MEMBER_DEPTH + 1):
            parents, level = level, []
            for parent in parents:
                members = self._index.follow(parent, parent.has_member, Observation, needed=True)
                complete &= not parent.dropped and not self._index.lacks(parent, parent.has_member)
                level += [it for it in members if it.key not in found]
                found |= {it.key: it for it in members}
        return list(found.values())[1:], complete and not level

    def _read_nodule(
        self, root: Observation, members: list[Observation], *, complete: bool
    ) -> None:
        if root.specimen or root.status == "registered":  # a specimen's tumour is already out
            return
        structures = self._index.follow(root, _structure_links(root), BodyStructure, needed=True)
        lobes = lobes_of(self._index.terminology, _sites([root, *members], structures))
        is_of_lung = lobes is not None or self._roles[root.key] in _NODULES
        if not is_of_lung and not _says_lung(root):
            return
        exam = self._exams.of(root)
        if self._index.is_future(exam.when):
            return
        about = self._about(root, structures, exam) if self._pointing_at else ()
        parts = {it.key: it for it in (root, *members, *about)}
        attributes, source = Attributes(self._index), root.source(exam.when)
        for part in parts.values():
            is_root = part is root
            attributes.read(part, source if is_root else part.source(exam.when), is_nodule=is_root)
        self._read.update(parts)
        facts = attributes.facts(root)
        tracking = self._tracking(list(parts.values()), structures)
        if attributes.presence == "absent":
            if not tracking:  # "no nodule", which does not say that a known one has gone
                return
            facts = {"resolved": recorded(True, source)}
        facts = _placed(attributes, facts, root, lobes, source)
        is_final = root.status != "preliminary" and attributes.presence != "uncertain"
        origin: Origin = "coded" if is_final else "preliminary"
        complete &= attributes.prose.complete
        self.findings.append(
            Finding(root.key, exam.id, None, facts, origin, tracking, {}, complete)
        )

    def _is_loose(self, observation: Observation) -> bool:
        """A measurement or a sign that no nodule claims, or a nodule known only by its name."""
        if self._roles[observation.key] not in ("attribute", "named") or observation.specimen:
            return False
        keys = (self._index.target(observation, it) for it in observation.derived_from)
        return observation.key not in self._read and not any("Observation/" in it for it in keys)

    def _read_loose(self, observations: list[Observation]) -> None:
        """Each joins the only nodule that it fits on its scan. A size that fits none is one."""
        found = [it for it in map(self._loose, observations) if it]
        if len(found) > MAX_JOINED:
            self.findings += [it for it in found if size_of(it.facts)]
            return
        for finding in sorted(found, key=lambda it: size_of(it.facts) is None):
            lobes, size = possible_lobes(finding.facts), size_of(finding.facts)
            there = [it for it in self.findings if lobes & possible_lobes(it.facts)]
            fits = [it for it in there if it.exam == finding.exam]
            if size:
                fits = [it for it in fits if _may_take(it, finding)]
            if len(fits) == 1:
                known = {n: it for n, it in fits[0].facts.items() if it.value is not None}
                joined = replace(fits[0], facts=fits[0].facts | finding.facts | known)
                self.findings[self.findings.index(fits[0])] = joined
            elif (size or (there and "suv_max" in finding.facts)) and not any(
                size_of(it.facts) for it in fits
            ):
                self.findings.append(finding)
            elif not fits and finding.id in self._measures_one:
                self.findings.append(replace(finding, origin="mention"))

    def _loose(self, observation: Observation) -> Finding | None:
        index, code = self._index, observation.code
        lobes = lobes_of(index.terminology, _sites([observation], []))
        if self._roles[observation.key] == "named":
            is_of_lung = True
            amount = observation.value_quantity
            if amount and amount.value and "nodule" in code.name.lower():
                self._measures_one.add(observation.key)  # there is one, whatever the number means
        elif index.terminology.meaning("nodule_questions", code) == ("volume_mm3",):
            is_of_lung = "nodule" in code.name.lower() and lobes is not None  # not the lung's own
        else:
            is_of_lung = lobes is not None or _says_lung(observation)
        if not is_of_lung or observation.status == "registered":
            return None
        exam = self._exams.of(observation)
        if index.is_future(exam.when):
            return None
        source, attributes = observation.source(exam.when), Attributes(index)
        attributes.read(observation, source, is_nodule=False)
        facts = _placed(attributes, attributes.facts(observation), observation, lobes, source)
        return Finding(observation.key, exam.id, None, facts, "preliminary")

    def _about(
        self, root: Observation, structures: list[BodyStructure], exam: Exam
    ) -> Iterator[Observation]:
        """Observations of the same scan that point at the nodule, or at its structure."""
        for observation in self._pointing_at.get(root.key, ()):
            if not self._index.is_future(observation.when):
                yield observation
        for structure in structures:
            for observation in self._pointing_at.get(structure.key, ()):
                if self._exams.of(observation) is exam:
                    yield observation

    def _tracking(
        self, parts: list[Observation], structures: list[BodyStructure]
    ) -> tuple[str, ...]:
        """Its UIDs. A label such as "Nodule 1" can be reused, so it counts only without one."""
        identifiers: list[Identifier] = []
        typed: list[Identifier] = []
        for structure in structures:
            identifiers += structure.identifier
        for part in parts:
            for link in part.focus:
                identifiers += [it for one in link.body_structure for it in each(one.identifier)]
            typed += part.identifier
            for answer in part.answers:
                if answer.value_string:
                    typed.append(Identifier(type=answer.code, value=answer.value_string))
        if not identifiers and not typed:
            return ()
        meaning = self._index.terminology.meaning
        for question in ("tracking-uid", "tracking-label"):
            values = {
                it.value
                for it in (*identifiers, *typed)
                if it.value and meaning("nodule_questions", it.type) == (question,)
            }
            if values:
                return tuple(sorted({value.removeprefix("urn:oid:") for value in values}))
        return tuple(sorted({it.value for it in identifiers if it.value}))


def read_mentions(index: Index) -> list[Finding]:
    """The nodules on the problem list."""
    findings = []
    for condition in index.until_now(Condition):
        words = meaning_of_disease(index, condition, condition.code)
        if words in (("nodule",), ("nodule?",)) and not index.is_over(condition):
            source = condition.source()
            sites = [concept for site in condition.body_site for concept in site.concepts]
            lobes = lobes_of(index.terminology, sites)
            facts = {} if lobes is None else {"lobe": lobe_fact(lobes, source)}
            if index.terminology.meaning("imaging_observations", condition.code) == ("nodules",):
                facts["nodule_count"] = unknown(source, within=SEVERAL)
            at = condition.when.at if condition.when else None
            findings.append(Finding(condition.key, condition.key, at, facts, "mention"))
    return findings


def _says_lung(observation: Observation) -> bool:
    site = observation.body_site.concepts[0].name if observation.body_site else ""
    is_named = meaning_of_words("observation", observation.code.name) == "nodule"
    return is_named or bool(site and meaning_of_words("site", site))


def _placed(
    attributes: Attributes,
    facts: Facts,
    root: Observation,
    lobes: tuple[str, ...] | None,
    source: Source,
) -> Facts:
    """With its lobe, and with what only its words say."""
    if lobes is not None:
        facts = facts | {"lobe": lobe_fact(lobes, source)}
    if root.body_site and (lobes is None or len(lobes) > len(("LUL", "lingula"))):
        attributes.prose.add(root.body_site.concepts[0].name, source, sizes=False)
    return attributes.with_words(facts)


def _may_take(nodule: Finding, measurement: Finding) -> bool:
    """Whether it lacks that size, or has the same."""
    sizes = nodule.facts.keys() & measurement.facts.keys() & SIZE.keys()
    return all(nodule.facts[name].value == measurement.facts[name].value for name in sizes)


def _structure_links(observation: Observation) -> list[Reference]:
    """R4's `focus`, R5's `bodyStructure`, or the extensions that stand for it."""
    links = [*observation.focus, observation.body_structure]
    site = observation.body_site
    for extension in observation.extension + (site.extension if site else ()):
        if extension.url.endswith(("bodyStructure", "bodySite")):
            links.append(extension.value_reference)
    return [link for link in links if link and link.reference]


def _sites(parts: list[Observation], structures: list[BodyStructure]) -> list[Concept]:
    sites = []
    for part in parts:
        sites += part.body_site.concepts if part.body_site else []
        for answer in part.answers:
            if answer.value_codeable_concept.coding:
                sites.append(answer.value_codeable_concept)
    for structure in structures:
        sites += [structure.location, *structure.location_qualifier]
        for included in structure.included_structure:
            sites += [included.structure, included.laterality]
    return sites
