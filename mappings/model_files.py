"""Model files on disk: plain JSON, which runs no code when it is read."""

import json
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mappings.fhir.resources import explain
from scoring.model_file import FORMAT, ModelFile, Recalibration
from scoring.models import MODELS

MAX_BYTES = 50_000_000


class ModelFileError(ValueError):
    """The message starts with the file's name."""


def write_model_file(file: ModelFile, path: Path) -> None:
    """What can be read back replaces `path` in one step. Raises ModelFileError and OSError."""
    # A line for each field, since a line for each number would triple a forest.
    fields = msgspec.to_builtins(file).items()
    lines = (f"  {json.dumps(name)}: {msgspec.json.encode(it).decode()}" for name, it in fields)
    data = ("{\n" + ",\n".join(lines) + "\n}\n").encode()
    _decode(data, path)
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(data)
    draft.replace(path)


def read_model_file(path: Path) -> ModelFile:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ModelFileError(f"{path}: cannot be read: {error.strerror}") from None
    return _decode(data, path)


def read_model_files(paths: Iterable[Path]) -> tuple[ModelFile, ...]:
    """Those of one site, which can all be served together. Raises ModelFileError."""
    files: dict[str, ModelFile] = {}
    for path in paths:
        file = read_model_file(path)
        it = file.model
        if it.id in files:
            raise ModelFileError(f"{path}: is a second file for {it.id}: list only one")
        if isinstance(it, Recalibration) and it.base_version != MODELS[it.base].version:
            raise ModelFileError(
                f"{path}: recalibrates version {it.base_version} of {it.base}, "
                f"which is now version {MODELS[it.base].version}: fit it again"
            )
        files[it.id] = file
    return tuple(files[name] for name in sorted(files))


def _decode(data: bytes, path: Path) -> ModelFile:
    if len(data) > MAX_BYTES:
        raise ModelFileError(f"{path}: is over {MAX_BYTES // 1_000_000} MB")
    try:
        # Windows editors add a byte-order mark, and PowerShell writes UTF-16.
        content = msgspec.json.decode(data.decode(json.detect_encoding(data)))
        version = content.get("format") if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise ModelFileError(f"{path}: is no model file: `nodule-cds fit` writes model.json")
        if version > FORMAT:
            raise ModelFileError(f"{path}: has format {version}, which needs a later nodule-cds")
        return msgspec.convert(content, ModelFile)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise ModelFileError(f"{path}: {explain(error)}") from None
