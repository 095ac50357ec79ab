"""One file per guideline. Each is a function from a case's facts to advice."""

from scoring.guidelines.advice import Guideline
from scoring.guidelines.bts import BTS
from scoring.guidelines.fleischner import FLEISCHNER
from scoring.guidelines.lung_rads import LUNG_RADS

GUIDELINES: dict[str, Guideline] = {it.id: it for it in (FLEISCHNER, LUNG_RADS, BTS)}
