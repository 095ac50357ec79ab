"""When two assessments of a nodule are the same one."""

import hashlib

import msgspec

from scoring.assessment import NoduleAssessment
from scoring.guidelines import GUIDELINES
from scoring.policy import Policy


def digest(site: str, patient: str, nodule: NoduleAssessment, policy: Policy) -> str:
    """Of values, states and versions; never of sources or of today's date."""
    facts = nodule.patient_facts | nodule.facts
    guideline = GUIDELINES[nodule.recommendation.guideline]
    settings = msgspec.structs.asdict(policy)
    del settings["models"]  # The scores' versions stand for these files, which can be large.
    content = (
        site,
        patient,
        nodule.id,
        nodule.scanned,
        nodule.from_text,
        [
            (name, _plain(it.value), it.state, it.within and [*map(_plain, it.within)])
            for name, it in sorted(facts.items())
        ],
        settings,
        (guideline.id, guideline.version),
        [(name, score.version) for name, score in nodule.scores.items()],
    )
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()


def _plain(value: object) -> object:
    """21 and 21.0 are one value."""
    return float(value) if type(value) is int else value
