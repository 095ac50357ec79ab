"""The option by which a command takes a site's model files."""

from pathlib import Path

import click

from mappings.model_files import ModelFileError, read_model_files
from scoring.model_file import ModelFile


def _read(
    _context: click.Context, _option: click.Parameter, paths: tuple[Path, ...]
) -> tuple[ModelFile, ...]:
    try:
        return read_model_files(paths)
    except ModelFileError as error:
        raise click.BadParameter(str(error)) from error


model_files = click.option(
    "--model-file",
    "models",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    callback=_read,
    help="A model.json that `fit` wrote. Can be repeated.",
)
