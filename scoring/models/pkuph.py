from scoring.models.model import Model, by_value, if_present, per_unit
from scoring.models.population import no_size, not_solitary, size_outside

PKUPH = Model(
    id="pkuph",
    name="PKUPH",
    version="1",
    citation="As tabulated in Eur Radiol 2019;29:5367, Table 2 (one source; the original paper "
    "was not seen)",
    population="371 resected solitary nodules in Beijing. It runs high where cancer is rarer.",
    intercept=-4.496,
    terms=(
        per_unit("age", 0.07),
        per_unit("long_axis_mm", 0.676 / 10),  # printed per centimetre
        if_present("spiculated", 0.736),
        if_present("family_cancer", 1.267),
        by_value("calcification", {"benign": -1.615, "other": -1.615}),
        if_present("clear_border", -1.408),
    ),
    needs=(no_size,),
    excludes=(size_outside("long_axis_mm", 0, 30),),
    caveats=(not_solitary,),
)
