"""Three FHIR R4 validators together, since each misses faults that another catches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fhir.resources.R4B import get_fhir_model_class
from pydantic import ValidationError

from tests.rigs.node import run_node


def _fhir_resources_problems(resource: dict[str, Any]) -> list[str]:
    try:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    except ValidationError as error:
        return [f"fhir.resources: {it['loc']}: {it['msg']}" for it in error.errors()]
    return []


@contextmanager
def run_validators() -> Iterator[Callable[[dict[str, Any]], None]]:
    with run_node("validators.mjs") as script:

        def validate(resource: dict[str, Any]) -> None:
            problems = script.ask(resource) + _fhir_resources_problems(resource)
            if problems:
                raise AssertionError("\n".join(problems))

        yield validate
