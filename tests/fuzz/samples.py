"""Charts that hold each kind of resource that we read."""

from tests import charts
from tests.cds_service.hooks import records

REPORT = "FINDINGS: A 12 mm solid nodule in the right upper lobe."
HISTORY = [
    *records.diagnosis("C18.9", -3000),
    *records.diagnosis("J43.9", -500),
    *records.done("biopsy", -300, "LLL"),
    *records.ordered("ct", -390, -300),
    {
        "resourceType": "FamilyMemberHistory",
        "id": "father",
        "status": "completed",
        "patient": records.SUBJECT,
        "relationship": charts.concept("http://terminology.hl7.org/CodeSystem/v3-RoleCode", "FTH"),
        "condition": [{"code": charts.concept(charts.SNOMED, "363358000")}],
    },
]
CHARTS = [
    records.MEDIUM,
    records.smoker() + records.scan(-400, 8, 5) + records.pet(-10, 14, 3.1) + HISTORY,
    records.smoker() + records.scan(-10, 9, screening=True, composition="part-solid"),
    records.never_smoker() + records.dictated(-10, REPORT) + HISTORY,
]
