"""Each limit on a file, just past its value, in a real process with capped memory and CPU time."""

import gzip
import json
import resource
import subprocess

import openpyxl
import pytest

from tests import charts
from tests.mappings.reports.test_documents import pdf
from tests.rigs.extras import need_imaging
from tests.rigs.servers import NODULE_CDS

MIB = 2**20
HEADER, ROW = "age,long_axis_mm,comment\n", "60,9,"
NODULE = "FINDINGS: A 9 mm solid nodule in the right upper lobe.\n"


def run(*arguments, mib=400):
    """The exit status, and what was said on standard error."""
    command = [NODULE_CDS, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (mib * MIB,) * 2)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (30, 30))
        said = process.stderr.read().decode()
    assert "Traceback" not in said
    return process.returncode, said


def nested(depth):
    value = charts.searchset(charts.patient("p"))
    for _ in range(depth):
        value = charts.searchset(value)
    return json.dumps(value)


def padded(size):
    return (NODULE + "The heart is normal.\n" * (size // 21))[:size]


@pytest.mark.parametrize(
    ("command", "name", "make", "limit", "cause"),
    [
        ("score", "t.csv", lambda n: HEADER + ROW.ljust(n, "x"), 100_000, "100,000 characters"),
        ("score", "t.csv", lambda n: "Title\n" * (n - 1) + HEADER + ROW, 100, "first 100 rows"),
        ("assess", "c.json", nested, 4, "more than 4 deep"),
        ("assess", "r.txt", padded, 100_000, "100,000 characters"),
        ("assess", "r.txt", lambda n: "A 5 mm RUL nodule. " * n, 100, "100 lesions"),
        ("assess", "r.html", lambda n: NODULE.ljust(n), 500_000, "larger than"),
        ("assess", "r.html", lambda n: NODULE + "<br>" * n, 10_000, "tags"),
        ("assess", "r.pdf", lambda n: pdf(*[NODULE] * n), 30, "30 pages"),
    ],
    ids=["line", "header", "bundles", "report", "lesions", "markup", "tags", "pages"],
)
def test_at_a_limit_and_one_past_it(tmp_path, command, name, make, limit, cause):
    def tried(count):
        content = make(count)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return run(command, tmp_path / name)

    assert tried(limit)[0] == 0
    status, said = tried(limit + 1)
    assert (status in (1, 2), cause in said) == (True, True), said


@pytest.mark.parametrize(
    ("arguments", "name", "limit", "cause"),
    [
        (["score"], "t.xlsx", 20 * MIB, "larger than 20 MiB"),
        (["assess"], "c.json", 512 * MIB, "larger than 512 MiB"),
        (["assess"], "r.pdf", 5_000_000, "larger than"),
        (["score", "t.csv", "--model-file"], "model.json", 50_000_000, "over 50 MB"),
    ],
)
def test_a_file_one_byte_too_large(tmp_path, monkeypatch, arguments, name, limit, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text(HEADER + ROW)
    with (tmp_path / name).open("wb") as file:
        file.write(b"%PDF-1.7\n")
        file.truncate(limit + 1)
    status, said = run(*arguments, name)
    assert (status, cause in said) == (2, True), said


@pytest.mark.parametrize(
    ("cell", "refused"), [("T100000", False), ("T100100", True), ("Z1048576", True)]
)
def test_a_small_workbook_with_one_cell_far_from_the_rest(tmp_path, cell, refused):
    book = openpyxl.Workbook()
    book.active.append(["age", "long_axis_mm"])
    book.active.append([60, 9])
    book.active[cell] = "x"
    book.save(tmp_path / "t.xlsx")
    status, said = run("score", tmp_path / "t.xlsx", mib=150)
    assert (status, "stray cells" in said) == (1 + refused, refused), said


def test_a_line_of_an_export(tmp_path):
    (tmp_path / "export").mkdir()
    lines = json.dumps(charts.patient("p")).encode() + b"\n" + b"x" * (64 * MIB + 1)
    (tmp_path / "export/Patient.ndjson.gz").write_bytes(gzip.compress(lines, 1))
    arguments = "sweep", tmp_path / "export", "--workers", 1, "--out", tmp_path / "list.csv"
    status, said = run(*arguments, mib=1500)
    told = said + "".join(it.read_text() for it in tmp_path.glob("list*") if it.is_file())
    assert (status in (1, 2), "over 64 MiB" in told) == (True, True), told


def test_a_scan(tmp_path):
    """Only its header is there, so a refusal shows that nothing more was read."""
    need_imaging()
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 1024 1024 601\nendian: little\n"
    (tmp_path / "ct.nrrd").write_text(f"{header}encoding: raw\n\n")
    status, said = run("measure", tmp_path / "ct.nrrd", tmp_path / "ct.nrrd", mib=1000)
    assert (status, "629,145,600 voxels" in said) == (2, True), said


def test_a_scans_folder(tmp_path):
    need_imaging()
    for number in range(20_000):
        (tmp_path / f"{number}.dcm").touch()
    mask = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 3 3 3\nencoding: raw\n\n" + "\1" * 27
    (tmp_path / "mask.nrrd").write_text(mask)
    status, said = run("measure", tmp_path, tmp_path / "mask.nrrd", mib=1000)
    assert (status, "more than 20,000 files" in said) == (2, True), said
