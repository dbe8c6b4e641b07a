"""`dkdc import`, from a model file to a run."""

from dataclasses import replace

import numpy as np
import onnx
import onnx.parser
import polars as pl
import pytest
from click.testing import CliRunner

import dkdc
from dkdc.api.export import export_detector
from dkdc.api.import_model import import_model
from dkdc.base.errors import DkdcError
from dkdc.cli import main
from dkdc.data.dataset import UNLABELLED, Dataset, Tag
from dkdc.data.split import split_rows
from dkdc.detector.alarm import Reason
from dkdc.detector.random_network import random_network
from dkdc.export.tflite import to_tflite
from dkdc.importer.model_file import read_model
from dkdc.run.folder import Run

SPREADS = np.array([1e-3, 0.1, 1, 50, 3e4, 1])
CENTRES = np.array([0.5, -4, 0, 2000, 1e6, 7])


def float_model(folder, outputs=2, clip=False, pruned=0.0, seed=0):
    """A random network behind a scaler, for tags whose sizes span nine decades."""
    rng = np.random.default_rng(seed)
    activation = "Clip(h, zero, six)" if clip else "Relu(h)"
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> m (float[N, 6] x) => (float[N, K] y) {'
        f"a = Sub(x, centres) b = Div(a, spreads) h = MatMul(b, w) r = {activation} y = MatMul(r, v) }}"
    )
    gains = 10 ** rng.uniform(-1.5, 1.5, 16) if not clip else np.ones(16)  # units of very different sizes
    last = rng.normal(size=(16, outputs))
    constants = {"centres": CENTRES, "spreads": SPREADS, "zero": 0, "six": 6}
    constants["w"] = rng.normal(size=(6, 16)) * gains * (rng.random((6, 16)) >= pruned)
    constants["v"] = (last - last.mean(axis=0)) / gains[:, None]
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.float32(v), k) for k, v in constants.items()
    )
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def answers(path, readings):
    logits = read_model(path).network.invoke(readings)
    return logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)


def log_for(path, classes=("normal", "attack"), order=None):
    """Rows labelled as the model would, where its output i stands for the class `order[i]`."""
    values = np.random.default_rng(1).normal(size=(3000, 6))
    values[:, -1] = 0  # a tag that never moves
    readings = (CENTRES + SPREADS * values).astype(np.float32)
    labels = np.array(order or range(len(classes)), np.int16)[answers(path, readings)]
    assert np.bincount(labels, minlength=len(classes)).min() > 100
    return Dataset(tuple(Tag(f"T{index}") for index in range(6)), readings, labels, classes)


def agreement(run, log):
    return (run.detector.scan(log).class_index == log.labels).mean()


def int8_model(folder, shape=(6, 9, 2)):
    network = random_network(shape, per_channel=True)
    (folder / "model.tflite").write_bytes(to_tflite(network))
    return folder / "model.tflite", network


@pytest.mark.parametrize(("outputs", "clip"), [(1, False), (2, False), (3, False), (2, True)])
def test_float_model_keeps_its_answers(tmp_path, outputs, clip):
    path = float_model(tmp_path, outputs, clip)
    log = log_for(path, ("normal", "a", "b")[: max(outputs, 2)])
    run = import_model(path, log, out=tmp_path / "run", f1_budget=2)
    assert agreement(run, log) > 0.985
    assert run.manifest.parity.float_f1 == 100
    assert run.detector.guard is not None
    assert not any(layer.per_channel for layer in run.detector.network.layers)


def test_glitches_and_gaps_cost_the_other_rows_nothing(tmp_path):
    path = float_model(tmp_path)
    log = log_for(path)
    spoilt = log.readings.copy()
    spoilt[::500, 0], spoilt[1::100, 1], spoilt[2::500, 3], spoilt[3::500, 2] = 1e38, np.nan, 1e12, -np.inf
    assert (
        agreement(import_model(path, replace(log, readings=spoilt), out=tmp_path / "run", f1_budget=2), log)
        > 0.985
    )


def test_pruned_weights_stay_zero(tmp_path):
    path = float_model(tmp_path, pruned=0.5)
    run = import_model(path, log_for(path), out=tmp_path / "run", f1_budget=100)
    assert not run.detector.network.layers[0].weights[read_model(path).network.layers[0].weights == 0].any()


@pytest.mark.parametrize(("outputs", "order"), [(1, [1, 0]), (2, [1, 0]), (3, [2, 0, 1])])
def test_outputs_in_another_order_than_the_logs_classes(tmp_path, outputs, order):
    path = float_model(tmp_path, outputs)
    log = log_for(path, ("normal", "a", "b")[: len(order)], order)
    run = import_model(path, log, out=tmp_path / "run", f1_budget=2)
    found = np.array(run.detector.classes)[run.detector.scan(log).class_index]
    assert run.detector.classes[0] == "normal"
    assert (found == np.array(log.classes)[log.labels]).mean() > 0.985


def test_a_model_that_calls_normal_rows_attacks_is_not_imported_on_a_guess(tmp_path):
    path = float_model(tmp_path)
    log = log_for(path, order=[1, 0])
    normal = replace(log.take(np.flatnonzero(log.labels == 0)), classes=("normal",))
    with pytest.raises(DkdcError, match="output number 2, not its first, for 100%"):
        import_model(path, normal, out=tmp_path / "run")
    with pytest.raises(DkdcError, match="of the log's rows"):
        import_model(path, replace(normal, labels=np.full_like(normal.labels, -1)), out=tmp_path / "run")
    run = import_model(path, normal, classes=["attack", "normal"], out=tmp_path / "run", f1_budget=100)
    assert agreement(run, normal) > 0.97


def test_budget_is_held_and_the_earlier_run_kept(tmp_path):
    earlier = import_model(int8_model(tmp_path)[0], out=tmp_path / "run")
    path = float_model(tmp_path)
    with pytest.raises(DkdcError, match="--f1-budget"):
        import_model(path, log_for(path), out=tmp_path / "run", f1_budget=0)
    assert Run.open(tmp_path / "run").detector.hash == earlier.detector.hash


def test_the_guard_of_an_import_learns_the_test_rows_after_they_are_scored(tmp_path):
    path = float_model(tmp_path)
    log = log_for(path)
    late = split_rows(log).test
    log.readings[late, -1] += np.random.default_rng(0).uniform(-2, 2, len(late))
    run = import_model(path, log, out=tmp_path / "run", f1_budget=100, allow_noisy=True)
    normal = late[log.labels[late] == 0]
    trial, shipped = (
        (one.scan(log).reason[normal] == Reason.NEW).mean() for one in (run.trial, run.detector)
    )
    assert trial > 0.2 and shipped < 0.02
    assert run.noise.over_budget


def test_a_model_that_takes_normal_rows_for_attacks_only_names_attacks(tmp_path):
    path = float_model(tmp_path)
    log = log_for(path)
    # All are labelled normal, and the model takes the last fifth for attacks.
    rows = np.append(np.flatnonzero(log.labels == 0)[:800], np.flatnonzero(log.labels == 1)[:200])
    times = np.datetime64("2024-01-01", "s") + np.arange(1000)
    called_attacks = Dataset(
        log.tags, log.readings[rows], np.zeros(1000, np.int16), ("normal",), times, from_ordered_log=True
    )
    options = {"classes": ["normal", "attack"], "f1_budget": 100, "out": tmp_path / "run"}
    run = import_model(path, called_attacks, **options)
    assert not run.detector.alarm.student_alone and not run.detector.scan(called_attacks).alarm.any()
    assert any("only names attacks" in note for note in run.manifest.notes)


def test_an_unusable_import_needs_the_override(tmp_path):
    path = float_model(tmp_path)
    log = log_for(path)
    readings = np.resize(log.readings[log.labels == 0], (6000, len(log.tags)))
    # The plant changes as the test rows begin, and again half way through them.
    readings[4800:, 0] += 1e3
    readings[5400:, 1] += 1e3
    times = np.datetime64("2024-01-01", "s") + np.arange(6000)
    changing = Dataset(
        log.tags, readings, np.zeros(6000, np.int16), ("normal",), times, from_ordered_log=True
    )
    options = {"classes": ["normal", "attack"], "f1_budget": 100, "out": tmp_path / "run"}
    with pytest.raises(DkdcError, match=r"(?s)unusable.*--allow-noisy"):
        import_model(path, changing, **options)
    assert import_model(path, changing, allow_noisy=True, **options).noise.in_alarm > 90


def test_an_import_takes_the_standing_time(tmp_path):
    path = float_model(tmp_path)
    log = log_for(path)
    log = replace(log, times=np.datetime64("2024-01-01", "s") + 60 * np.arange(len(log)))
    run = import_model(path, log, out=tmp_path / "run", f1_budget=100, standing_hours=16)
    assert run.manifest.standing_hours == 16
    assert run.detector.guard.standing_scans == 16 * 60


def test_command_with_a_log_that_has_no_labels(tmp_path):
    path = float_model(tmp_path)
    log = log_for(path)
    pl.DataFrame(log.readings, [tag.name for tag in log.tags]).write_csv(tmp_path / "log.csv")
    words = ["import", path, "--data", tmp_path / "log.csv", "--f1-budget", "2", "--out", tmp_path / "run"]
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    run = Run.open(tmp_path / "run")
    assert agreement(run, log) > 0.985
    assert run.detector.guard is None
    assert (run.test_rows.labels == UNLABELLED).all()


def test_int8_needs_no_data_and_exports_the_same_model(tmp_path):
    path, network = int8_model(tmp_path)
    run = import_model(path, out=tmp_path / "run")
    assert "taken to be: normal, attack" in run.manifest.notes[-1]
    source, codes = network.layers[0].input, np.arange(-128, 128).repeat(6).reshape(-1, 6)
    readings = (source.scale * (codes - source.zero_point + 0.4)).astype(np.float32)
    np.testing.assert_array_equal(run.detector.encoder.encode(readings), codes)
    export_detector(run, target="tflite-micro")
    exported = run.path / "export" / "tflite-micro" / "model.tflite"
    assert exported.read_bytes() == path.read_bytes()
    with pytest.raises(DkdcError, match="would replace"):
        import_model(exported, out=run.path)


@pytest.mark.parametrize("outputs", [1, 3])
def test_named_classes_put_normal_first(tmp_path, outputs):
    path, network = int8_model(tmp_path, (6, 9, outputs))
    names = ["leak", "Normal", "spoof"][: max(outputs, 2)]
    detector = import_model(path, classes=names, out=tmp_path / "run").detector
    codes = np.random.default_rng(0).integers(-128, 128, (99, 6), dtype=np.int8)
    assert detector.classes[:2] == ("Normal", "leak")
    np.testing.assert_array_equal(
        detector.network.invoke(codes)[:, 0], network.invoke(codes)[:, min(outputs - 1, 1)]
    )


def test_int8_with_a_log_keeps_its_own_scaling(tmp_path):
    path, network = int8_model(tmp_path)
    source, codes = network.layers[0].input, np.random.default_rng(0).integers(-128, 128, (500, 6))
    readings = (source.scale * (codes - source.zero_point)).astype(np.float32)
    log = Dataset(tuple(Tag(name) for name in "abcdef"), readings, np.zeros(500, np.int16), ("normal",))
    detector = import_model(path, log, out=tmp_path / "run").detector
    assert (detector.tags, detector.classes) == (log.tags, ("normal", "attack"))
    np.testing.assert_array_equal(detector.encoder.encode(readings), codes)
    with pytest.raises(DkdcError, match="'a' is typically"):
        import_model(path, replace(log, readings=readings + 100), out=tmp_path / "run")


def test_mistakes_name_their_cure(tmp_path):
    path = float_model(tmp_path)
    log, out = log_for(path), tmp_path / "run"
    with pytest.raises(DkdcError, match="--data"):
        import_model(path, out=out)
    with pytest.raises(DkdcError, match="6 inputs, but the log gives 5"):
        import_model(path, replace(log, tags=log.tags[:5], readings=log.readings[:, :5]), out=out)
    with pytest.raises(DkdcError, match="'mode' holds words"):
        import_model(path, replace(log, tags=(*log.tags[:5], Tag("mode", ("a", "b")))), out=out)
    with pytest.raises(DkdcError, match="--class"):
        import_model(path, log, classes=["normal"], out=out)
    assert not out.exists()


def test_outputs_that_were_only_assumed_never_go_into_service(tmp_path):
    path = int8_model(tmp_path)[0]
    run = import_model(path, out=tmp_path / "run")
    tag_map = tmp_path / "tags.csv"
    rows = (f"{tag.name},1,{40001 + 2 * place},float32" for place, tag in enumerate(run.detector.tags))
    tag_map.write_text("\n".join(["tag,unit,address,type", *rows]))
    package = {"target": "zephyr", "tag_map": tag_map, "host": "127.0.0.1", "out": tmp_path / "package"}
    for start in (
        lambda: dkdc.build_firmware(run.path, board="microbit", tag_map=tag_map),
        lambda: dkdc.export_detector(run.path, **package),
        lambda: next(dkdc.watch(run.path, tag_map, port=str(tmp_path / "no port"))),
    ):
        with pytest.raises(DkdcError, match="which of the model's outputs means normal"):
            start()
    with pytest.warns(UserWarning, match="wrong way round"):
        dkdc.predict(run, np.zeros((3, len(run.detector.tags))))
    named = import_model(path, classes=run.detector.classes, out=run.path)
    assert dkdc.export_detector(named, **package)
