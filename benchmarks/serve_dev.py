"""`nodule-cds serve --dev` with a long deadline, so that one stall of the disk ends no run."""

from typing import Any

from msgspec.structs import replace

from cds_service.cli import serve
from cds_service.config import Settings, dev_settings


def without_hurry(*arguments: Any, **options: Any) -> Settings:
    settings = dev_settings(*arguments, **options)
    return replace(settings, sites=tuple(replace(it, deadline_ms=30_000) for it in settings.sites))


if __name__ == "__main__":
    serve.dev_settings = without_hurry
    serve.serve()
