"""One file per model. To add one, write its file and list it here."""

from scoring.models import brock
from scoring.models.herder import HERDER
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
