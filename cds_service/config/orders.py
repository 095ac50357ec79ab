"""A site's order codes. Each is for a step, or for a CT with its interval, such as `ct-6`."""

import re
from collections.abc import Mapping

from mappings.terminology import STANDARD, Code, Coding, Concept, Terminology

STEPS = ("ct", "screening-ct", "pet-ct", "biopsy", "resection", "mdt", "specialist")


def check_order_code(step: str, code: Code) -> None:
    kind, _ = split_step(step)
    if kind not in STEPS:
        raise ValueError(
            f"`order_codes` has no step `{step}`: use {', '.join(STEPS)}, "
            "or a CT with its interval in months, such as ct-6"
        )
    if not code.system or not code.code:
        raise ValueError(f"`order_codes.{step}` must be [system, code, display]")


def split_step(step: str) -> tuple[str, int | None]:
    timed = re.fullmatch(r"(ct|screening-ct)-([1-9][0-9]?)", step)
    return (timed[1], int(timed[2])) if timed else (step, None)


def standard_code(step: str) -> Code:
    code = STANDARD.code_to_place(split_step(step)[0])
    if code is None:
        raise LookupError(f"orders.csv has no preferred code for {step}")
    return code


def terminology_with(codes: Mapping[str, Code]) -> Terminology:
    """The standard codes, and those of these that it does not know as orders."""
    orders = [
        (code, standard_code(step))
        for step, code in codes.items()
        if not STANDARD.meaning("orders", Concept((Coding(code.system, code.code),)))
    ]
    return Terminology(orders) if orders else STANDARD
