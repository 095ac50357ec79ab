"""The reasons that a card offers for overriding it. `scoring.overrides` has their effects."""

from scoring.care import Reason

SYSTEM = "urn:nodule-cds:override-reason"
REASONS: dict[Reason, str] = {
    "inhand": "Already in hand",
    "declined": "Patient declines",
    "lifeexpectancy": "Limited life expectancy",
    "datawrong": "The data are wrong",
    "later": "Remind me later",
}
