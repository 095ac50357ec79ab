"""Failures that a caller is told of. Their messages hold no token and no patient data."""

from typing import Any

_ISSUE_CODES = {
    400: "invalid",
    401: "login",
    403: "forbidden",
    404: "not-found",
    405: "not-supported",
    408: "timeout",
    409: "conflict",
    412: "incomplete",
    413: "too-long",
    422: "invalid",
    429: "throttled",
    431: "too-long",
    503: "transient",
}


class RefusalError(Exception):
    """Answered with this HTTP status and an OperationOutcome."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def outcome(self) -> dict[str, Any]:
        code = _ISSUE_CODES.get(self.status, "exception")
        issue = {"severity": "error", "code": code, "diagnostics": str(self)}
        return {"resourceType": "OperationOutcome", "issue": [issue]}
