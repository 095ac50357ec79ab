"""`nodule-cds fit`: a model file from a site's own outcomes."""

import click


@click.group()
def fit() -> None:
    """Fit or recalibrate a model on a site's own outcomes."""
