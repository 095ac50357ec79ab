"""One file per model. To add one, write its file and list it here."""

from scoring.assessment import About, Score
from scoring.models import brock
from scoring.models.herder import HERDER
from scoring.models.imaging import UNFITTED
from scoring.models.lions_prey import LIONS_PREY
from scoring.models.mayo import MAYO
from scoring.models.model import Model
from scoring.models.pet_ct import PET_CT
from scoring.models.pkuph import PKUPH
from scoring.models.va import VA

MODELS: dict[str, Model] = {
    model.id: model
    for model in (
        LIONS_PREY,
        PET_CT,
        MAYO,
        HERDER,
        brock.BROCK,
        brock.BROCK_NO_SPICULATION,
        brock.BROCK_PARSIMONIOUS,
        brock.BROCK_PARSIMONIOUS_SPICULATION,
        VA,
        PKUPH,
    )
}
# With the imaging models, which give a number only from a site's model file.
ALL_MODELS = MODELS | UNFITTED
_ABOUT = {name: model.about for name, model in ALL_MODELS.items()}


def about(model_id: str, score: Score) -> About:
    """The model behind a score. A stored score can name one that this version no longer has."""
    if score.about:
        return score.about
    return _ABOUT.get(model_id) or About(model_id)
