"""The reasons for overriding a card. `scoring.alerting.overrides` has their effects."""

from scoring.care import Reason

SYSTEM = "urn:nodule-cds:override-reason"
REASONS: dict[Reason, str] = {
    "inhand": "Already in hand",
    "declined": "Patient declines",
    "lifeexpectancy": "Limited life expectancy",
    "datawrong": "The data are wrong",
    "later": "Remind me later",
}
