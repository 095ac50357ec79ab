"""A report's text, cut into the sentences that were relied on and the rest."""

import re
from collections.abc import Iterable


def highlighted(text: str, quotes: Iterable[str]) -> list[tuple[str, bool]]:
    """Each stretch of the text, and whether it is a quote. A quote's spacing may differ."""
    patterns = [
        r"\s+".join(map(re.escape, quote.split()))
        for quote in sorted(set(quotes), key=len, reverse=True)
        if quote.strip()
    ]
    parts = re.split(f"({'|'.join(patterns)})", text) if patterns else [text]
    return [(part, bool(place % 2)) for place, part in enumerate(parts) if part]
