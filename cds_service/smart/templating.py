"""Lets another package's templates extend the pages' own."""

import jinja2

from cds_service.pages.render import TEMPLATES


def add_templates(package: str) -> None:
    """Those in the package's folder `templates`."""
    loaders = filter(None, (TEMPLATES.loader, jinja2.PackageLoader(package)))
    TEMPLATES.loader = jinja2.ChoiceLoader(list(loaders))
