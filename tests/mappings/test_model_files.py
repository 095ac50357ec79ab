import json
import pickle

import pytest

from mappings import model_files
from mappings.model_files import ModelFileError, read_model_file, read_model_files, write_model_file
from scoring.policy import Policy
from tests.scoring.fitted import FILES, KINDS, PATHS, changed


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_written_is_read_back(kind, tmp_path):
    write_model_file(FILES[kind], tmp_path / "model.json")
    assert read_model_file(tmp_path / "model.json") == FILES[kind]
    assert [it.name for it in tmp_path.iterdir()] == ["model.json"]


def test_digests_do_not_change_since_ledgers_hold_them():
    assert [FILES[kind].digest[:8] for kind in KINDS] == [
        "d7fe687b",
        "929c1a56",
        "517ed07d",
        "32e94195",
        "a33b5d64",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_is_the_same_model(encoding, tmp_path):
    text = json.dumps(json.loads(PATHS["libra"].read_text()), indent=4, sort_keys=True)
    (tmp_path / "m.json").write_text(text, encoding, newline="\r\n")
    assert read_model_file(tmp_path / "m.json").digest == FILES["libra"].digest


def test_a_policy_can_be_sent_to_a_worker():
    policy = Policy(models=tuple(FILES.values()))
    assert pickle.loads(pickle.dumps(policy)) == policy  # noqa: S301


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("libra", '"format": 1', '"format": 2', "needs a later nodule-cds"),
        ("libra", '"format": 1,', "", "is no model file"),
        ("libra", '"label"', '"lable"', "unknown field `lable`"),
        ("libra", '"intercept": -1.0', '"intercept": NaN', "malformed"),
        ("libra", "[0.6, 0.8]", "[0.6]", "one loading for each feature"),
        ("libra", '"sd": 500', '"sd": 0', r"model.features\[0\].sd"),
        ("libra", '"contrast"', '"age"', "libra has no term age"),
        ("nomogram", '"left": [1, -1, 3', '"left": [1, -1, 0', "later nodes"),
        ("nomogram", '"feature": [1, -1', '"feature": [2, -1', "does not list"),
        ("nomogram", "0.3, 0.8]", "0.3, 8]", "share from 0 to 1"),
        ("geospatial", '"long_axis_mm": 0.15, ', "", "lacks long_axis_mm"),
        ("recalibration", '"slope": 0.8', '"slope": -0.8', "above 0"),
        ("recalibration", '"mayo"', '"libra"', "must be one of"),
        ("recalibration", '"base_version": "1"', '"base_version": "0"', "fit it again"),
    ],
)
def test_a_damaged_file_is_refused_by_name(kind, old, new, message, tmp_path):
    (tmp_path / "m.json").write_text(PATHS[kind].read_text().replace(old, new))
    with pytest.raises(ModelFileError, match=f"m.json: .*{message}"):
        read_model_files([tmp_path / "m.json"])


@pytest.mark.parametrize("content", [b"", b"[]", b"\x80\x04\x95", b"[" * 100_000], ids=range(4))
def test_another_kind_of_file_is_refused(content, tmp_path):
    (tmp_path / "m.json").write_bytes(content)
    with pytest.raises(ModelFileError, match=r"m\.json: "):
        read_model_file(tmp_path / "m.json")


def test_limits(monkeypatch, tmp_path):
    with pytest.raises(ModelFileError, match="second file for libra"):
        read_model_files([PATHS["libra"]] * 2)
    with pytest.raises(ModelFileError, match="cannot be read"):
        read_model_file(tmp_path / "none.json")
    monkeypatch.setattr(model_files, "MAX_BYTES", 100)
    with pytest.raises(ModelFileError, match="is over"):
        read_model_file(PATHS["libra"])


def test_a_fit_that_could_not_be_read_back_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.json"
    write_model_file(FILES["libra"], path)
    with pytest.raises(ModelFileError, match="intercept"):
        write_model_file(changed("libra", intercept=float("nan")), path)
    assert read_model_file(path) == FILES["libra"]
