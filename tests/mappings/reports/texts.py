"""Texts that the tests and the benchmarks share."""

from pathlib import Path

LABELLED = Path(__file__).with_name("reports.toml")
STYLES = Path(__file__).with_name("styles.toml")

# Each is repeated up to the size limit.
HOSTILE = (
    "1", "1 x ", "1.", "5 mm ", "3, ", "a", " ", "\n", "(", ":", "no ", "a\n", "lung: ", "nodule ",
    "nodule, ", "no nodule or ", "the nodule is stable. ", "5 mm RUL nodule. ", "a | 5 mm\n",
    "lobe | size\n", "image 1, ", "lung-rads ", "1/1/2020 ", "spiculated ", "right upper lobe, ",
    "emphysema ", "thyroid ", "Addendum: 5 mm\n", "previously 5 mm, ", "CT in 3 months ",
    "no 5 mm RUL nodule and ", "Impression: no nodule.\n",
    "Fleischner:\n5 mm\n", "Impression: nodule > 8 mm. ", "a  Size: ", "size:\n", "a\n\n",
    "nodule with a 3 mm cavity measures 5 mm, ", "stable nodule and ", "Comparison: a\nb\n",
    "measures 5 mm ", "RUL\n5 mm\n", "Site: RUL\nSize: 5 mm\n", "History: a\nProcedure: b. c.\n",
)  # fmt: skip


def repeated(unit: str, length: int) -> str:
    """Enough English to be read, a nodule for the rest to speak of, and then the unit."""
    opening = "Findings: There is a 6 mm nodule in the right upper lobe of the lung.\n"
    return (opening + unit * (length // len(unit)))[:length]
