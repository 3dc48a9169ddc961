import json
import shutil
from pathlib import Path

import pytest

import haludet
from haludet import Detector, HaludetError
from haludet.detectors.storage import FORMAT_VERSION
from tests import tiny

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def folder(detector_folder, tmp_path):
    return shutil.copytree(detector_folder, tmp_path / "toy")


def edit(folder, change):
    config = json.loads((folder / "detector.json").read_text())
    change(config)
    (folder / "detector.json").write_text(json.dumps(config))


def test_a_saved_detector_gives_the_same_verdicts(detector, folder):
    rows = tiny.toy_rows(10, seed=2)
    loaded = Detector.from_pretrained(folder, precision="float32").check_many(rows)
    assert [v.model_copy(update={"detector": "default"}) for v in loaded] == detector.check_many(
        rows
    )
    assert sorted(path.name for path in folder.iterdir()) == [
        "README.md",
        "detector.json",
        "weights.safetensors",
    ]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_folder_of_each_format_keeps_its_scores(monkeypatch, version):
    """Never regenerate these fixtures: they stand for what users have stored."""
    monkeypatch.chdir(FIXTURES / f"format-{version}")
    expected = json.loads(Path("expected.json").read_text())
    verdicts = Detector.from_pretrained("detector", precision="float32").check_many(
        expected["rows"], all_spans=True
    )
    assert [v.probability for v in verdicts] == pytest.approx(expected["probabilities"], abs=1e-3)
    assert [[v.verdict, [s.text for s in v.spans]] for v in verdicts] == expected["verdicts"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda config: config.update(format_version=99), "upgrade haludet"),
        (lambda config: config.pop("layers"), "damaged"),
        (lambda config: config["card"].update(questions="../../etc/passwd"), "damaged"),
        (lambda config: config["reader"].update(revision=None), "not pinned"),
        (lambda config: config["reader"].update(model="/nowhere/at/all"), "missing"),
    ],
)
def test_a_changed_folder_gets_one_sentence(folder, change, message):
    edit(folder, change)
    with pytest.raises(HaludetError, match=message):
        Detector.from_pretrained(folder)


def test_cut_weights_and_links_are_refused(folder, detector_folder):
    weights = folder / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:500])
    with pytest.raises(HaludetError, match="damaged"):
        Detector.from_pretrained(folder)
    weights.unlink()
    weights.symlink_to(detector_folder / weights.name)
    with pytest.raises(HaludetError, match="link"):
        Detector.from_pretrained(folder)


def test_another_reader_or_quantization_is_refused(folder, tmp_path):
    with pytest.raises(HaludetError, match="would change its scores"):
        Detector.from_pretrained(folder, quantization="4bit")
    other = tiny.build("llama", tmp_path / "other", seed=1)
    edit(folder, lambda config: config["reader"].update(model=other))
    with pytest.raises(HaludetError, match="was trained on"):
        Detector.from_pretrained(folder)


def test_saving_replaces_only_a_detector_and_only_when_asked(detector, folder):
    with pytest.raises(HaludetError, match="already holds"):
        detector.save_pretrained(folder)
    detector.save_pretrained(folder, overwrite=True)
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(HaludetError, match="not a detector's"):
        detector.save_pretrained(folder, overwrite=True)


def test_a_full_disk_leaves_the_old_detector(detector, folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        detector.save_pretrained(folder, overwrite=True)
    assert (
        list(folder.parent.iterdir()) == [folder] and Detector.from_pretrained(folder).name == "toy"
    )


def test_the_bundled_detectors_leave_the_wheel_under_60_mb():
    files = (Path(haludet.__file__).parent / "bundled").glob("*/*")
    assert 0 < sum(path.stat().st_size for path in files) <= 55e6


def test_a_detector_with_two_checkers_warms_both_up(monkeypatch):
    monkeypatch.chdir(FIXTURES / "format-3")
    detector = Detector.from_pretrained("detector")
    detector.warm_up()
    probing, claims = (checker.models for checker in detector.checkers)
    assert probing.tokens_run > 0 and claims.verifier.reader.tokens_run > 0
