from scoring.models.model import Model, by_value, if_ever_smoked, if_present, per_unit
from scoring.models.population import (
    benign_calcification,
    earlier_lung_cancer,
    no_size,
    not_solitary,
    recent_cancer,
    size_outside,
    subsolid,
)

MAYO = Model(
    id="mayo",
    name="Mayo",
    version="1",
    citation="Swensen et al., Arch Intern Med 1997;157:849",
    population="629 patients with a new solitary nodule of 4 to 30 mm on a radiograph and no "
    "cancer in five years; 23% malignant.",
    intercept=-6.8272,
    terms=(
        per_unit("age", 0.0391),
        if_ever_smoked(0.7917),
        if_present("cancer_extrathoracic", 1.3388),  # a recent one excludes, so this one is old
        per_unit("mean_diameter_mm", 0.1274),
        if_present("spiculated", 1.0407),
        by_value("lobe", {"RUL": 0.7838, "LUL": 0.7838}),  # its Table 1: the lingula is not upper
    ),
    needs=(no_size,),
    excludes=(
        size_outside("mean_diameter_mm", 4, 30),
        earlier_lung_cancer,
        benign_calcification,
        recent_cancer,
    ),
    caveats=(subsolid, not_solitary),
)
