"""`measure` on one nodule and on a manifest."""

import csv
import json
import shutil
from contextlib import closing

import openpyxl
import pytest
from click.testing import CliRunner

from cds_service.cli import main
from cds_service.cohort.measuring.batch import measure_manifest
from cds_service.cohort.measuring.journal import Journal
from cds_service.cohort.measuring.manifest import read_manifest
from mappings.imaging.measurement import Request
from tests.mappings.imaging.scans import phantom, saved

CT, MASK = phantom()


class Here:
    """An executor without processes, which is interrupted after some jobs."""

    def __init__(self, most=None):
        self.most = most

    def run(self, function, jobs, **_):
        for number, job in enumerate(jobs):
            if number == self.most:
                raise KeyboardInterrupt
            yield job, function(job)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, image in {"a": CT, "b": CT + 30, "mask": MASK, "empty": MASK * 0}.items():
        saved(image, tmp_path, name)
    (tmp_path / "in.csv").write_text("ct,mask\na.nrrd,mask.nrrd\nb.nrrd,mask.nrrd\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def measure(*arguments):
    return CliRunner().invoke(main, ["measure", *arguments], catch_exceptions=False)


def batch(folder, executor=None, **more):
    manifest = read_manifest(folder / "in.csv")
    return measure_manifest(manifest, folder / "out.csv", executor or Here(), refuse=print, **more)


def table(folder):
    with (folder / "out.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_manifest_gives_what_each_nodule_gives_and_keeps_refused_rows(folder):
    (folder / "in.csv").write_text(
        "patient,ct,mask,notes\n=1+1,a.nrrd,mask.nrrd,ours\nZoë,a.nrrd,empty.nrrd,\n"
        "p3,gone.nrrd,mask.nrrd,\np4,,,\np5,b.nrrd,mask.nrrd,\n",
        encoding="utf-8",
    )

    run = measure("--manifest", "in.csv", "--out", "out.csv", "--workers", "2")

    rows = table(folder)
    assert (run.exit_code, run.stdout) == (1, "out.csv: 2 measured, 0 resumed, 3 refused\n")
    assert "in.csv row 3: the mask is empty" in run.stderr
    assert [it["patient"] for it in rows] == ["'=1+1", "Zoë", "p3", "p4", "p5"]
    assert [bool(it["error"]) for it in rows] == [False, True, True, True, False]
    assert (rows[0]["input_notes"], rows[1]["original_shape_MeshVolume"]) == ("ours", "")
    for row in (rows[0], rows[4]):
        alone = json.loads(measure(row["ct"], row["mask"], "--format", "json").stdout)
        assert len(alone["features"]) == 107
        assert {name: float(row[name]) for name in alone["features"]} == alone["features"]
        assert (row["extraction"], alone["lung_volume_l"]) == (alone["extraction"], None)


def test_an_interrupted_run_is_taken_up_again(folder):
    with pytest.raises(KeyboardInterrupt):
        batch(folder, Here(most=1))
    assert not (folder / "out.csv").exists()

    assert batch(folder) == (1, 1, 0)
    first = table(folder)
    assert batch(folder, Here(most=0)) == (0, 2, 0)
    assert table(folder) == first


def test_what_has_changed_is_measured_again(folder):
    batch(folder)
    shutil.copy(folder / "b.nrrd", folder / "a.nrrd")

    assert batch(folder) == (1, 1, 0)
    assert len({it["original_firstorder_Median"] for it in table(folder)}) == 1
    assert batch(folder, filtered=True) == (2, 0, 0)
    assert "wavelet-LLH_glcm_Idn" in table(folder)[0]
    assert batch(folder, pictures=folder) == (2, 0, 0)
    assert {it.name for it in folder.glob("*.png")} == {"row-2.png", "row-3.png"}


def test_two_runs_cannot_share_a_table(folder):
    with closing(Journal(folder / "out.csv.progress")):
        run = measure("--manifest", "in.csv", "--out", "out.csv")

    assert run.exit_code == 2
    assert "locked" in run.stderr


@pytest.mark.parametrize(
    "text",
    [
        'ct,mask,segment,carina,size\nscans/a,m.nii,2,"1.5,-2,3",1.5\n',
        "\ufeffOur cohort\r\n\r\nImage;Mask ;Segment;Carina;size\r\n"
        "scans\\a;m.nii;2,0;1,5 -2 3;1,5\r\n;;;;\r\n",
        None,
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    path = tmp_path / ("in.csv" if text else "in.xlsx")
    if text:
        path.write_bytes(text.encode())
    else:
        book = openpyxl.Workbook()
        book.active.append(["CT", "mask", "segment", "carina", "size"])
        book.active.append(["scans/a", "m.nii", 2, "(1.5, -2, 3)", 1.5])
        book.save(path)

    [row] = read_manifest(path).rows

    files = {"ct": str(tmp_path / "scans/a"), "mask": str(tmp_path / "m.nii")}
    assert row.request == Request(**files, segment=2, carina=(1.5, -2, 3))
    assert row.cells[-1] == "1.5"


def test_a_number_in_doubt_is_not_carried_as_a_decimal(tmp_path):
    (tmp_path / "in.csv").write_text("ct;mask;patient;size;volume_mm3\na;b;101.001;13,5;1.234\n")

    assert read_manifest(tmp_path / "in.csv").rows[0].cells[2:] == ["101.001", "13.5", "1,234"]


@pytest.mark.parametrize(
    ("cells", "cause"), [("0,", "segment"), (",1 2", "carina"), (",1,2,3", "more cells")]
)
def test_a_faulty_row(tmp_path, cells, cause):
    (tmp_path / "in.csv").write_text(f"ct,mask,segment,carina\na,b,{cells}\n")

    assert cause in read_manifest(tmp_path / "in.csv").rows[0].request.error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "needs"),
        ("a.nrrd empty.nrrd", "the mask is empty"),
        ("mask.nrrd a.nrrd", "not HU"),
        ("a.nrrd mask.nrrd --workers 2", "does not go with"),
        ("a.nrrd mask.nrrd --carina 1,nan,3", "finite"),
        ("a.nrrd mask.nrrd --format fhir", "--study-file"),
        ("a.nrrd mask.nrrd --format fhir --study-file in.csv", "not JSON"),
        ("--manifest in.csv --out in.csv", "not the manifest"),
        ("--manifest in.csv --out gone/out.csv", "No such file"),
        ("--manifest gone.csv --out out.csv", "No such file"),
        ("--manifest other.csv --out out.csv", "one column `ct`"),
        ("--study 1", "--config"),
    ],
)
def test_unusable_input(folder, arguments, cause):
    (folder / "other.csv").write_text("scan,outline\na,b\n")

    run = measure(*arguments.split())

    assert (run.exit_code, run.stdout) == (2, "")
    assert cause in run.stderr
