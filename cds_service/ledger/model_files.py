"""Keeps each model file once, under its digest, so that old assessments can be recomputed.

A record names the digests and is hashed, so a file that was changed here is noticed when read.
"""

from collections.abc import Iterable, Sequence

import msgspec
from sqlalchemy import Connection, bindparam, select, text

from cds_service.ledger.schema import model_files
from cds_service.ledger.statements import Cursor
from scoring.model_file import ModelFile

_FIND = select(model_files.c.digest).where(model_files.c.digest == bindparam("digest"))
_ADD = text(
    "INSERT INTO model_files (digest, content) VALUES (:digest, :content) ON CONFLICT DO NOTHING"
)


def keep_model_files(cursor: Cursor, files: Sequence[ModelFile]) -> tuple[str, ...]:
    """Gives their digests."""
    for file in files:
        if not cursor.rows(_FIND, digest=file.digest):
            cursor.run(_ADD, digest=file.digest, content=msgspec.json.encode(file).decode())
    return tuple(file.digest for file in files)


def find_model_files(connection: Connection, digests: Iterable[str]) -> dict[str, ModelFile]:
    """By the digest of what is there now. One that is missing or was changed is left out."""
    query = select(model_files.c.content).where(model_files.c.digest.in_(list(digests)))
    found = {}
    for content in connection.scalars(query):
        try:
            file = msgspec.json.decode(content, type=ModelFile)
        except msgspec.DecodeError:
            continue
        found[file.digest] = file
    return found
