"""Runs that earlier releases wrote still open, whole, and give the same verdicts."""

import json
import shutil
from pathlib import Path

import msgspec
import polars as pl
import pytest
from support import ROOT

import dkdc
from dkdc.base.archive import pack
from dkdc.firmware.build import Firmware
from dkdc.run.layout import record_path
from dkdc.run.migrations import FORMAT_VERSION, migrated

RELEASED = ROOT / "tests" / "released_runs"
HASHES = json.loads((RELEASED / "format-2" / "hashes.json").read_text())
"""Of the runs of format 2 that come with a log and its verdicts."""
EVERY_VERSION = sorted(path.parent.relative_to(RELEASED).as_posix() for path in RELEASED.rglob("run.json"))


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    """The runs of all formats, side by side."""
    for number in range(1, FORMAT_VERSION + 1):
        shutil.copytree(RELEASED / f"format-{number}", tmp_path / "runs", dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "runs")


def lost(stored, read, place=""):
    """The places at which something that was stored has not been read. More may be read."""
    if isinstance(stored, dict) and isinstance(read, dict):
        return [own for key in stored for own in lost(stored[key], read.get(key, ...), f"{place}.{key}")]
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        return [own for pair in zip(stored, read, strict=True) for own in lost(*pair, place)]
    return [] if stored == read or (stored != stored and read != read) else [place]  # NaN is not itself


@pytest.mark.parametrize("version", EVERY_VERSION)
def test_no_stored_field_is_lost(version):
    """A field that was renamed would take its default, and raise no error."""
    run = dkdc.Run.open(RELEASED / version)
    assert not lost(json.loads((run.path / "run.json").read_bytes()), json.loads(run.manifest.encoded()))
    records = run.records()
    for name, digest in run.manifest.records.items():
        content = (run.path / record_path(name, digest)).read_bytes()
        stored = msgspec.msgpack.decode(migrated(name, content, run.manifest.dkdc_run_format))
        assert not set(lost(stored, msgspec.msgpack.decode(pack(records[name])), name))


def test_the_record_that_flash_reads_is_whole():
    stored = Path("firmware.json").read_bytes()
    assert not lost(
        json.loads(stored), json.loads(msgspec.json.encode(msgspec.json.decode(stored, type=Firmware)))
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("run", ["built", "guard-only", *HASHES])
def test_verdicts_are_as_they_were(run):
    expected = pl.read_parquet(f"{run}.verdicts.parquet")
    assert expected["alarm"].sum() > 0
    log = f"{run}.log.parquet" if run in HASHES else "simulated.csv.gz"
    assert dkdc.predict(run, log).select(expected.columns).equals(expected)


def test_the_hashes_are_as_they_were():
    assert {run: dkdc.Run.open(run).detector.hash for run in HASHES} == HASHES


def test_amendments_can_still_be_undone():
    amendments = dkdc.Run.open("amended").amendments
    of_tag, of_check = amendments.mutes
    assert amendments.unmuted.guard.modes
    dkdc.mute("amended", [of_check.check], tags=[of_tag.tag], undo=True)
    first = dkdc.history("amended")[0].run
    assert dkdc.accept("amended", undo=1).run.detector.hash == first.detector.hash == first.bench.detector


@pytest.mark.parametrize("run", ["built", "guard-only", "imported", "with-history", "amended", "autoencoder"])
def test_every_record_can_be_used(run):
    assert dkdc.Run.open(run).detector.hash in dkdc.write_report(run).read_text(encoding="utf-8")
    assert dkdc.export_detector(run, target="c")
    assert dkdc.write_tag_map(run).exists()


@pytest.mark.parametrize("run", ["built", "guard-only"])
def test_the_hash_is_still_that_of_its_firmware(run):
    opened = dkdc.Run.open(run)
    assert opened.detector.hash == opened.bench.detector


def test_a_teacher_can_still_be_distilled_and_its_scores_say_that_they_flatter():
    for _ in range(2):  # the second time, the run is in today's format
        run = dkdc.distill_student("trained")
        assert run.detector.network.inputs > 0
        assert "scores flatter" in run.manifest.notes[0]
    assert "scores flatter" in dkdc.benchmark(run).notes[-1]


def test_a_history_still_restores_with_its_exports():
    earlier, current = dkdc.history("with-history")
    assert (earlier.current, current.current) == (False, True)
    dkdc.history("with-history", restore=earlier.id)
    assert dkdc.Run.open("with-history").detector.hash == dkdc.Run.open("imported").detector.hash
    assert Path("with-history/export/onnx/model.onnx").is_file()


def test_a_build_into_a_run_of_format_1_loses_nothing():
    # The listings of format 1 were bare names.
    shipped = {
        "report.html": "the report",
        ".dkdc-report": "report.html\n",
        "export/c/detector_edited.c": "changed by hand",
        "export/c/.dkdc-detector": "detector_edited.c\n",
        "firmware/nucleo/firmware.json": '{"board": {"name": "nucleo"}}',
        "firmware/nucleo/.dkdc-firmware": "firmware.json\n",
    }
    for name, text in shipped.items():
        Path("built", name).parent.mkdir(parents=True, exist_ok=True)
        Path("built", name).write_text(text)
    copies = {
        "firmware-shipped": "firmware",
        "firmware/nucleo-2": "firmware/nucleo",
        "export/c-2": "export/c",
    }
    for copy, original in copies.items():
        shutil.copytree(Path("built", original), Path("built", copy))
    before = {path: path.read_bytes() for path in Path("built").rglob("*") if path.is_file()}

    dkdc.build(dkdc.simulate_plant(rows=1500, tags=8, kinds=()), allow_noisy=True, out="built")
    assert not Path("built/firmware/nucleo").exists()
    assert not Path("built/export/c/detector_edited.c").exists()
    copied = [path for path in before if any(path.is_relative_to(f"built/{copy}") for copy in copies)]
    assert [path.read_bytes() for path in copied] == [before[path] for path in copied]
    assert len(copied) == 6

    dkdc.history("built", restore=1)
    for path, content in before.items():
        assert path.name.startswith(".dkdc-") or path.read_bytes() == content
    assert not Path("built/export/c/detector.h").exists()
