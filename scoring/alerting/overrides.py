"""What each reason for overriding a card does. The periods are ours."""

import datetime as dt
from collections.abc import Sequence

from msgspec import Struct

from scoring.care import Kind, Reason, Shown


class Effect(Struct, frozen=True):
    """The card stays away for `days`: from everyone, or only from the user who answered.

    The days count from our showing the card, so that an EHR's clock cannot stretch or void them.
    """

    days: int
    everyone: bool
    at_least_until_due: bool = False
    every_nodule: bool = False
    ends_with_new_facts: bool = False


EFFECTS: dict[Reason, Effect] = {
    "inhand": Effect(30, everyone=True, at_least_until_due=True),
    "declined": Effect(180, everyone=True),
    "lifeexpectancy": Effect(365, everyone=True, every_nodule=True),
    "datawrong": Effect(90, everyone=True, ends_with_new_facts=True),
    "later": Effect(7, everyone=False),
    "unstated": Effect(30, everyone=False),
}


def standing_override(
    feedback: Sequence[Shown],
    nodule: str,
    urgency: int,
    advice: str,
    due: dt.date | None,
    now: dt.datetime,
    *,
    user: str | None = None,
    assessment: str | None = None,
    draft: Kind | None = None,
) -> Shown | None:
    """An override that has not expired, and that the advice has not escalated beyond.

    Insisting on a `draft` order says nothing of the step that is needed, nor the reverse.
    """
    for card in feedback:
        if card.outcome != "overridden" or card.draft != draft:
            continue
        if card.until:  # a snooze, which holds for everyone
            if card.nodule == nodule and urgency <= card.urgency and now.date() < card.until:
                return card
            continue
        effect = EFFECTS[card.reason or "unstated"]
        if card.nodule != nodule and not effect.every_nodule:
            continue
        if urgency > card.urgency or not (effect.everyone or card.user == user):
            continue
        if effect.ends_with_new_facts and assessment not in (None, card.assessment):
            continue
        if now < card.at + dt.timedelta(days=effect.days):
            return card
        # What was in hand is that step, and not the one that the next scan brings.
        if effect.at_least_until_due and card.advice == advice and due and now.date() <= due:
            return card
    return None
