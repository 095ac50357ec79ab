"""Scores the report reader against labelled reports: `accuracy.py FILE.jsonl [--errors]`.

The label format and the way of counting are described in docs/reports.md.
"""

import argparse
import datetime as dt
import json
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from mappings.reports.reader import read_report
from scoring.facts import Source, ends_of, value_of

SIDES = {"R": "right", "L": "left", "l": "left"}
CHANGES = {"unchanged": "stable", "larger": "larger", "smaller": "smaller"}
# Labels that are a fact under another name.
PLAIN = {
    "short_mm": "short_axis_mm", "mean_mm": "mean_diameter_mm", "solid_mm": "solid_part_mm",
    "volume_mm3": "volume_mm3", "prior_short_mm": "prior_short_axis_mm", "suv_max": "suv_max",
    "spiculated": "spiculated", "perifissural": "perifissural", "fdg_uptake": "fdg_uptake",
    "vacuole": "vacuole", "pleural_indentation": "pleural_indentation",
    "days_since_prior": "days_since_prior",
}  # fmt: skip
ATTRIBUTES = (*PLAIN, "side", "composition", "calcified", "change", "prior_size_mm")
EXAM = (
    "setting", "partial_scan", "adenopathy", "reported_category", "reported_action",
    "reported_months", "emphysema", "fibrosis",
)  # fmt: skip


@dataclass
class Scores:
    tallies: dict = field(default_factory=lambda: defaultdict(lambda: [0, 0]))
    errors: list = field(default_factory=list)

    def count(self, measure, is_right, report, detail):
        self.tallies[measure][0] += bool(is_right)
        self.tallies[measure][1] += 1
        if not is_right:
            self.errors.append(f"{report['id']}: {measure}: {detail}")

    def compare(self, measure, read, labelled, report):
        self.count(measure, read == labelled, report, f"read {read}, labelled {labelled}")

    def rate(self, measure):
        right, total = self.tallies[measure]
        return right / total


def size_of(facts, prefix=""):
    """The longest stated size. One lesion's "3-4 mm" is labelled by its upper end."""
    fact = facts.get(prefix + "long_axis_mm") or facts.get(prefix + "mean_diameter_mm")
    ends = ends_of(fact)
    is_stated = ends and (fact.value or (ends[0] > 0.5 and ends[1] < 200 and not fact.note))
    return ends[1] if is_stated else None


def as_label(facts):
    lobe = facts.get("lobe")
    sides = {SIDES[it[0]] for it in lobe.within or (lobe.value,)} if lobe else set()
    calcification = value_of(facts, "calcification")
    composition = value_of(facts, "composition")
    return {label: value_of(facts, name) for label, name in PLAIN.items()} | {
        "size_mm": size_of(facts),
        "prior_size_mm": size_of(facts, "prior_"),
        "lobe": lobe and {"lingula": "LUL"}.get(lobe.value, lobe.value),
        "side": sides.pop() if len(sides) == 1 else None,
        "composition": composition and composition.replace("-", "_"),
        "calcified": calcification and calcification != "none",
        "change": "new"
        if value_of(facts, "new")
        else CHANGES.get(value_of(facts, "reported_change")),
    }


def pair(labels, lesions):
    """Match one to one by size: those that share a lobe first, uncertain labels last."""
    pairs, labels, lesions = (
        [],
        sorted(labels, key=lambda it: bool(it.get("uncertain"))),
        [*lesions],
    )
    for keys in (("size_mm", "lobe"), ("size_mm",)):
        for label in [*labels]:
            same = (it for it in lesions if all(it[key] == label.get(key) for key in keys))
            if lesion := next(same, None):
                pairs.append((label, lesion))
                labels.remove(label)
                lesions.remove(lesion)
    return pairs, labels, lesions


def score_lesions(scores, report, lesions):
    pairs, missed, extra = pair(report["nodules"], lesions)
    for label in missed:
        if label.get("size_mm") and not label.get("uncertain"):
            scores.count("recall", False, report, f"missed {label}")
    for lesion in extra:
        if lesion["size_mm"]:
            scores.count("precision", False, report, f"{lesion['size_mm']} mm, {lesion['lobe']}")
    for label, lesion in pairs:
        if label.get("uncertain"):
            continue
        if label.get("size_mm"):
            scores.count("precision", True, report, "")
            scores.count("recall", True, report, "")
        scores.compare("lobe", lesion["lobe"], label.get("lobe"), report)
        for name in ATTRIBUTES:
            if label.get(name) is not None:
                scores.compare(name, lesion[name], label[name], report)


def score_report(scores, report):
    date = dt.date.fromisoformat(report["date"]) if report.get("date") else None
    reading = read_report(report["text"], Source(report["id"], date=date))
    lesions = [as_label(it) for it in reading.nodules if not value_of(it, "resolved")]
    score_lesions(scores, report, lesions)

    def largest(entries):
        return max((it["size_mm"] for it in entries if it.get("size_mm")), default=None)

    certain = [it for it in report["nodules"] if not it.get("uncertain")]
    read, labelled = largest(lesions), (largest(certain), largest(report["nodules"]))
    scores.count("largest size", read in labelled, report, f"read {read}, labelled {labelled[1]}")
    if certain or not report["nodules"]:
        scores.compare("any nodule", bool(lesions), bool(certain), report)
    scores.compare("read at all", not reading.unread, not report.get("unread"), report)
    facts = reading.exam_facts | reading.patient_facts
    for name in EXAM:
        if report.get(name) is not None:
            is_range = isinstance(report[name], list)
            read = list(ends_of(facts.get(name)) or ()) if is_range else value_of(facts, name)
            scores.compare(name, read, report[name], report)


def score(reports):
    scores = Scores()
    for report in reports:
        score_report(scores, report)
    return scores


def load(path):
    if path.suffix == ".toml":
        return tomllib.loads(path.read_text("utf-8"))["report"]
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line.strip()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--errors", action="store_true", help="list each disagreement")
    arguments = parser.parse_args()
    scores = score(load(arguments.file))
    headline = ["precision", "recall", "largest size", "lobe", "any nodule"]
    for measure in headline + sorted(scores.tallies.keys() - set(headline)):
        right, total = scores.tallies[measure]
        if total:
            print(f"{measure:20} {right:4}/{total:<4} {right / total:6.1%}")
    if arguments.errors:
        print(*scores.errors, sep="\n")


if __name__ == "__main__":
    main()
