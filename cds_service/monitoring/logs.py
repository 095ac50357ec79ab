"""The log: JSON lines on stderr, each with the id of its request, and none with patient data."""

import datetime as dt
import logging
import os
import threading
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

import msgspec

from cds_service.monitoring import metrics

MAX_WAITING_LINES = 20_000
FLUSH_SECONDS = 0.2
_STDERR = 2
_encode = msgspec.json.Encoder().encode


class Trace(msgspec.Struct):
    """`site` is set once the caller has proved it."""

    request_id: str
    site: str = ""


trace: ContextVar[Trace | None] = ContextVar("trace", default=None)
RequestLog = Callable[[str, dict[str, object]], None]


def name_site(site_id: str) -> None:
    if current := trace.get():
        current.site = site_id


class JsonLog(logging.Handler):
    """A thread does the writing, so that a stalled log collector cannot stall a call."""

    def __init__(self, descriptor: int = _STDERR) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()

    def line(self, level: str, fields: dict[str, object]) -> None:
        """Every request comes straight here, since a LogRecord costs more than its line."""
        if len(self._lines) >= MAX_WAITING_LINES:
            metrics.log_lines_dropped.inc()
            return
        start: dict[str, object] = {"time": dt.datetime.now(dt.UTC), "level": level}
        if current := trace.get():
            start["request_id"], start["site"] = current.request_id, current.site
        self._lines.append(_encode(start | fields))

    def emit(self, record: logging.LogRecord) -> None:
        message = _message(record).encode(errors="replace").decode()
        fields: dict[str, object] = {"event": "log", "logger": record.name, "message": message}
        if record.exc_info and (error := record.exc_info[1]):
            fields["error"] = where(error)
        self.line(record.levelname.lower(), fields)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=2)
        super().close()

    def _write(self) -> None:
        while not self._stopping.wait(FLUSH_SECONDS):
            self._write_waiting()
        self._write_waiting()

    def _write_waiting(self) -> None:
        text = b"".join(self._lines.popleft() + b"\n" for _ in range(len(self._lines)))
        with suppress(OSError):  # There is nowhere else to say so.
            while text:
                text = text[os.write(self._descriptor, text) :]


def where(error: BaseException) -> str:
    """An exception's message can quote a chart or a token, so only its type and place are told."""
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}"


def _message(record: logging.LogRecord) -> str:
    """A library may quote a URL, a row or a document. Only those known not to are heard."""
    source = record.name.partition(".")[0]
    if source in ("cds_service", "uvicorn"):
        return record.getMessage()
    return f"Withheld, from {record.filename}:{record.lineno}"


def start() -> JsonLog:
    """Takes over the process's logging."""
    handler = JsonLog()
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("cds_service").setLevel(logging.INFO)
    return handler
