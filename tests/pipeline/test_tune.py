import json
import shutil
from dataclasses import replace

import numpy as np
import optuna
import pytest
from click.testing import CliRunner

from dkdc.api.simulate import simulate
from dkdc.api.tune import tune
from dkdc.base.errors import DkdcError
from dkdc.base.progress import silent
from dkdc.bench.limits import Limits
from dkdc.bench.measure import bench_detector
from dkdc.cli import main
from dkdc.distill.recipe import load_recipe, override, recipe_to_toml
from dkdc.distill.search import recipe_with, suggest_settings
from dkdc.logs.options import ReadOptions
from dkdc.pipeline.settings import AlarmSettings
from dkdc.pipeline.stages import Pipeline
from dkdc.pipeline.training_data import training_data
from dkdc.plant import simulate_plant

LOG = simulate_plant(5000, 8, kinds=["spoofed sensor", "forced actuator"])
SHORT = {"schedule": {"min_steps": 60, "max_steps": 60}}
RECIPE = override(
    load_recipe("quick"),
    {
        "probe": {"steps": 10},
        "teacher": SHORT,
        "student": SHORT,
        "int8": {"steps": 8},
    },
)


@pytest.fixture(scope="module")
def first_search(tmp_path_factory):
    out = tmp_path_factory.mktemp("tune")
    return out, tune(LOG, recipe=RECIPE, trials=3, out=out)


@pytest.fixture
def searched(first_search, tmp_path):
    return shutil.copytree(first_search[0], tmp_path / "odd name?%20"), first_search[1]


def test_the_winner_is_best_and_the_trade_off_holds_all_that_nothing_beats(first_search):
    result = first_search[1]
    assert [candidate.trial for candidate in result.candidates] == [None, 0, 1, 2]
    assert result.winner.f1 == max(c.f1 for c in result.candidates if not c.broken(Limits()))
    points = {(c.work, c.f1) for c in result.candidates}
    unbeaten = [p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)]
    assert [(c.work, c.f1) for c in result.trade_off] == sorted(unbeaten)


def test_a_named_memory_starts_a_study_of_its_own_on_its_core(searched):
    out, first = searched
    slow = tune(LOG, recipe=RECIPE, trials=0, memory="stm32l4r5-cold", out=out)
    assert (slow.core, slow.trials) == ("cortex-m4", 0)
    # The default code is tuned for this memory, so only the waits differ.
    assert slow.candidates[0].step.flash == first.candidates[0].step.flash
    assert slow.candidates[0].work > first.candidates[0].work


def test_a_build_from_a_trials_recipe_gives_that_trials_detector(first_search, tmp_path):
    result = first_search[1]
    assert recipe_to_toml(load_recipe(result.recipe_file)) == result.winner.recipe
    trial = result.candidates[-1]
    (tmp_path / "trial.toml").write_text(trial.recipe)
    pipeline = Pipeline.read(LOG, recipe=tmp_path / "trial.toml")
    run = pipeline.finished_run(tmp_path / "run", pipeline.teacher(), AlarmSettings(allow_noisy=True), None)
    assert run.manifest.parity == trial.parity
    step = bench_detector(run.trial, run.test_rows).cores[0].step
    assert step.flash == trial.step.flash
    assert step.work.worst <= 1.05 * trial.work


@pytest.mark.parametrize("limit", ["max_cycles", "max_flash", "max_ram"])
def test_new_limits_choose_among_finished_trials_without_training(searched, limit, monkeypatch):
    out, before = searched
    monkeypatch.setattr(Pipeline, "teacher", None)
    cost = {
        "max_cycles": lambda c: c.work,
        "max_flash": lambda c: c.step.flash,
        "max_ram": lambda c: c.step.ram,
    }[limit]
    least = min(cost(c) for c in before.candidates if not c.broken(Limits()))
    within = tune(LOG, recipe=RECIPE, trials=3, out=out, limits=Limits(**{limit: least}))
    assert within.candidates == before.candidates
    assert cost(within.winner) == least
    beyond = tune(LOG, recipe=RECIPE, trials=3, out=out, limits=Limits(**{limit: least - 1}))
    assert (beyond.winner, beyond.recipe_file) == (None, None)


def test_an_interrupted_search_goes_on_and_a_diverged_trial_does_not_end_it(searched, monkeypatch):
    out, before = searched
    faults = [DkdcError("the loss became NaN"), KeyboardInterrupt()]

    def failing(*_, **__):
        raise faults.pop(0)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Pipeline, "student", failing)
        tune(LOG, recipe=RECIPE, trials=5, out=out)
    after = tune(LOG, recipe=RECIPE, trials=5, out=out)
    assert after.candidates[:-1] == before.candidates
    assert after.candidates[-1].trial == 5
    assert "Training failed in 1 of the trials." in after.table().notes


def test_a_second_worker_adds_new_trials_to_a_shared_study(first_search, tmp_path):
    out, before = first_search
    url = f"sqlite:///{shutil.copy(out / 'study.db', tmp_path)}"
    after = tune(LOG, recipe=RECIPE, trials=4, storage=url, out=tmp_path / "elsewhere")
    assert after.candidates[:-1] == before.candidates
    assert len({candidate.recipe for candidate in after.candidates}) == 5
    assert len(optuna.load_study(study_name=after.study, storage=url).trials) == 4


def test_test_rows_change_no_result_but_other_data_is_another_study(searched):
    out, before = searched
    readings = LOG.readings.copy()
    test_rows = training_data(LOG, None, ReadOptions(), RECIPE, 0, silent).split.test
    readings[test_rows] = readings[test_rows[::-1]] * np.float32(1.5)
    after = tune(replace(LOG, readings=readings), recipe=RECIPE, trials=1, out=out)
    assert after.study != before.study
    assert after.candidates == before.candidates[:2]


@pytest.mark.parametrize(
    ("kind", "classes", "extra"), [("kd", 3, []), ("dkd", 2, ["alpha"]), ("dkd", 3, ["alpha", "beta"])]
)
def test_every_setting_that_acts_is_searched_and_reaches_the_recipe(kind, classes, extra):
    start = override(RECIPE, {"loss": {"kind": kind}, "student": {"rows": {"masked": 0}}})
    settings = suggest_settings(optuna.create_study().ask(), start, classes)
    assert list(settings) == ["width", "sparsity", "masking", "lambda", "warmup", "temperature", *extra]
    recipe = recipe_with(settings, start)
    student, loss = recipe.student, recipe.loss
    found = (
        *student.hidden,
        max(student.sparsities),
        student.rows.masking,
        loss.weight,
        loss.warmup,
        loss.temperature,
    )
    assert [*found, *(getattr(loss, name) for name in extra)] == list(settings.values())
    assert student.rows.masked > 0


@pytest.mark.parametrize(
    "url", ["nonsense", "nodriver://me:secret@/study", "sqlite:///{folder}/absent/study.db"]
)
def test_unusable_storage_is_refused_without_showing_its_password(tmp_path, url):
    with pytest.raises(DkdcError, match="storage") as refusal:
        tune(LOG, recipe=RECIPE, storage=url.format(folder=tmp_path), out=tmp_path)
    assert "secret" not in str(refusal.value)


def test_a_log_without_attacks_is_refused(tmp_path):
    with pytest.raises(DkdcError, match="no student to tune"):
        tune(simulate_plant(500, kinds=()), out=tmp_path)


def test_the_command_shows_the_trade_off_and_fails_when_nothing_fits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate("log.csv", 3000, 8, kinds=["forced actuator"])
    (tmp_path / "short.toml").write_text(recipe_to_toml(RECIPE))
    command = ["tune", "log.csv", "--recipe", "short.toml", "--trials", "1"]
    refused = CliRunner().invoke(main, [*command, "--max-cycles", "10"])
    assert refused.exit_code == 1
    assert "breaks: cycles" in refused.stdout
    assert not (tmp_path / "dkdc-tune" / "recipe.toml").exists()
    accepted = CliRunner().invoke(main, [*command, "--json"])
    assert "dkdc build --recipe dkdc-tune/recipe.toml" in accepted.stderr
    assert (
        json.loads(accepted.stdout)["winner"]["recipe"]
        in (tmp_path / "dkdc-tune" / "recipe.toml").read_text()
    )
