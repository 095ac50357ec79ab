"""The searches that read a chart. They serve as prefetch templates and as our own requests."""

from collections.abc import Iterable
from urllib.parse import quote

from msgspec import Struct

from mappings.fhir.exams import WHOLE_CHEST
from mappings.terminology import STANDARD, Code, Terminology
from scoring.chart import Topic

PATIENT_ID = "{{context.patientId}}"
PAGE_SIZE = 100  # the most that Oracle Health gives of DiagnosticReports


class Search(Struct, frozen=True):
    """If it fails, its `topics` are unread and, with `care`, we may have missed an order."""

    template: str
    topics: tuple[Topic, ...] = ()
    care: bool = False

    @property
    def resource_type(self) -> str:
        return self.template.partition("?")[0].partition("/")[0]

    def query(self, patient_id: str) -> str:
        """The URL relative to the server's base."""
        return self.template.replace(PATIENT_ID, quote(patient_id, safe=""))


def searches_for(terminology: Terminology) -> dict[str, Search]:
    """The searches by prefetch key, with the terminology's local codes."""
    codes = terminology.codes
    smoking = _any_of(codes("smoking_questions"))
    nodules = _any_of(codes("imaging_observations"))
    radiology = _any_of(codes("report_categories", "radiology"))
    scans = _any_of(
        code
        for kind in (*WHOLE_CHEST, "partial")
        for code in (*codes("orders", kind), *codes("exams", kind))
    )
    notes = _any_of(codes("report_categories", "radiology-note"))
    return {
        "patient": Search(f"Patient/{PATIENT_ID}", ("patient",)),
        "smoking": Search(_template("Observation", f"&code={smoking}"), ("smoking",)),
        "nodules": Search(_template("Observation", f"&code={nodules}"), ("findings",)),
        # No portable search can ask for a range of ICD codes.
        "conditions": Search(_template("Condition"), ("conditions",)),
        "family": Search(_template("FamilyMemberHistory"), ("family",)),
        "reports": Search(_template("DiagnosticReport", f"&category={radiology}"), ("findings",)),
        # Not every report has a category.
        "scans": Search(_template("DiagnosticReport", f"&code={scans}"), ("findings",)),
        "documents": Search(_template("DocumentReference", f"&type={notes}"), ("findings",)),
        # Oracle Health has no ImagingStudy. Without one, a finding is dated by its report.
        "studies": Search(_template("ImagingStudy")),
        "orders": Search(_template("ServiceRequest", "&status=active"), care=True),
        "procedures": Search(_template("Procedure"), care=True),
    }


def _template(resource_type: str, filters: str = "") -> str:
    return f"{resource_type}?patient={PATIENT_ID}{filters}&_count={PAGE_SIZE}"


def _any_of(codes: Iterable[Code]) -> str:
    """Codes without their system, which servers spell in several ways. The reader checks it."""
    escapes = str.maketrans({sign: "\\" + sign for sign in "\\,$|"})
    return ",".join(dict.fromkeys(quote(it.code.translate(escapes), safe="") for it in codes))


SEARCHES = searches_for(STANDARD)
