"""`predict --events`, `score`, `explain` and `compare`, on a small plant whose faults are known."""

import csv
import io
import json
import re
import shlex
import shutil
from html.parser import HTMLParser
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import dkdc
from dkdc.cli import main
from dkdc.detector.check_ids import check_ids
from dkdc.report import alarm_cards, explanation

FLOW, HEAD = "=flow <b>", 'it\'s "head"'
START = np.datetime64("2024-03-04", "us")
MINUTE = np.timedelta64(1, "m")
ROWS, OFFSET = 3 * 1440, 30
FAULTS = [slice(500, 560), slice(1420, 1480), slice(3000, 3040)]
"""The second runs through midnight. Only the first is labelled as an attack."""
READING = ("--separator", ";", "--decimal", "comma")


def plant(rows, first=0, faults=()):
    """The head follows the flow, except in a fault."""
    rng, scans = np.random.default_rng(first), first + np.arange(rows)
    flow = 50 + 20 * np.sin(scans / 7) + 10 * np.sin(scans / 23)
    head = 2 * flow + 10 + rng.normal(0, 0.3, rows)
    for fault in faults:
        head[fault] += OFFSET
    columns = {FLOW: flow + rng.normal(0, 0.1, rows), HEAD: head, "level": rng.normal(5, 1, rows)}
    return pl.DataFrame({"time": START + scans * MINUTE, **columns})


LATER = plant(ROWS, 10_080, FAULTS)
LABELLED = LATER.with_columns(
    label=pl.Series(["attack" if 500 <= row < 560 else "normal" for row in range(ROWS)])
)


def command(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def succeed(*words):
    result = command(*words)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def saved(frame, path, **options):
    frame.write_csv(path, **options)
    return path


def daily_files(frame, folder, rows=1440):
    return [saved(day, folder / f"day {number}.csv") for number, day in enumerate(frame.iter_slices(rows))]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts, self.commands = [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)
        if self.elements and self.elements[-1][0] == "pre" and data.strip():
            self.commands.append(shlex.split(data))

    def values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]

    def printed(self, name):
        return [words[1:] for words in self.commands if words[:2] == ["dkdc", name]]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scoring")
    train, test = saved(plant(6000), folder / "train.csv"), saved(LABELLED, folder / "test; 1.csv")
    succeed("build", train, "--test", test, "--all-normal", "--out", folder / "run")
    return folder / "run"


@pytest.fixture
def run(built, tmp_path):
    return shutil.copytree(built, tmp_path / "my run's")


def test_an_event_names_the_check_with_the_expected_and_the_actual_reading(built, tmp_path):
    events = list(
        csv.DictReader(io.StringIO(succeed("predict", built, saved(LATER, tmp_path / "a.csv"), "--events")))
    )
    assert len(events) == len(FAULTS)
    for event, fault in zip(events, FAULTS, strict=True):
        row = int(event["first_row"]) - 1
        assert fault.start <= row <= fault.start + 1
        assert fault.stop <= int(event["last_row"]) <= fault.stop + 12
        assert np.datetime64(event["start"]) == LATER["time"].to_numpy()[row]
        assert (event["reason"], event["cleared"]) == ("new", "1")
        assert event["check"] in check_ids(dkdc.Run.open(built).detector)
        tag = event["tag"].removeprefix("'") if event["tag"] != HEAD else HEAD
        assert float(event["actual"]) == pytest.approx(LATER[tag][row], rel=1e-3)
        error = float(event["actual"]) - float(event["expected"])
        assert error == pytest.approx({HEAD: OFFSET, FLOW: -OFFSET / 2}[tag], rel=0.3)
        assert not any(cell.startswith("=") for cell in event.values())


@pytest.mark.parametrize("events", [False, True])
@pytest.mark.parametrize("rows", [1440, 505, 564])
def test_daily_files_give_the_verdicts_of_the_whole_log(built, tmp_path, rows, events):
    whole = dkdc.predict(built, saved(LATER, tmp_path / "whole.csv"), events=events)
    assert dkdc.predict(built, daily_files(LATER, tmp_path, rows), events=events).equals(whole)


def test_events_are_the_runs_of_alarm_rows_wherever_batches_end(built):
    alarm = dkdc.predict(built, LATER)["alarm"].to_numpy()
    edges = np.flatnonzero(np.diff(alarm, prepend=0, append=0))
    cuts = [0, *sorted({edge + step for edge in edges[:2] for step in (-1, 0, 1)}), ROWS]
    parts = [LATER[first:end] for first, end in pairwise(cuts)]
    events = dkdc.predict(built, parts, events=True)
    assert events.select("first_row", "last_row").rows() == list(
        zip(edges[::2] + 1, edges[1::2], strict=True)
    )
    assert events["scans"].sum() == alarm.sum()


def test_a_restart_ends_an_alarm_that_has_not_cleared(built):
    events = dkdc.predict(built, [LATER[:520], LATER[400:530]], events=True)
    assert events.select("last_row", "cleared").rows() == [(520, 0), (650, 0)]


def test_events_of_a_quiet_log_are_a_header_and_of_a_reversed_one_have_its_rows(built, tmp_path):
    quiet = succeed("predict", built, saved(LATER[:400], tmp_path / "quiet.csv"), "--events")
    assert quiet.startswith("start,end,") and quiet.count("\n") == 1
    forwards = dkdc.predict(built, LATER, events=True)
    with pytest.warns(UserWarning, match="newest row first"):
        backwards = dkdc.predict(built, LATER.reverse(), events=True)
    assert backwards["start"].equals(forwards["start"])
    assert (backwards["first_row"] == ROWS + 1 - forwards["first_row"]).all()


def test_a_zoned_log_has_its_times_in_utc(built):
    zoned = LATER.with_columns(pl.col("time").dt.replace_time_zone("Etc/GMT-2"))
    assert dkdc.predict(built, zoned)["time"].equals(zoned["time"].dt.convert_time_zone("UTC"))


def test_score_counts_catches_and_false_alarms_and_names_their_checks(built, tmp_path):
    score = json.loads(succeed("score", built, *daily_files(LABELLED, tmp_path), "--json"))
    assert (score["alarms"], score["labelled"]["caught"], score["labelled"]["false_alarms"]) == (3, 1, 2)
    assert score["false_alarms_per_month"] == pytest.approx(2 * 30 * 1440 / (ROWS - 60))
    assert score["load"]["per_hour"] == pytest.approx(3 / 72)
    assert (score["checks"][0]["alarms"], score["checks"][0]["false_alarms"]) == (3, 2)
    assert sum(check["raised"] for check in score["checks"]) == 3


def test_score_needs_no_labels_but_refuses_a_label_column_that_is_not_there(built, tmp_path):
    log = saved(LATER, tmp_path / "a.csv")
    assert all(words in succeed("score", built, log) for words in ("has no labels", "ISA-18.2", HEAD))
    assert dkdc.score(built, LATER).false_alarms_per_month == pytest.approx(30)
    assert "no column 'state'" in command("score", built, log, "--label", "state").stderr


@pytest.mark.parametrize(
    ("log", "limit", "passing", "failing"),
    [
        (LABELLED, "--max-false-alarms", 21, 20),
        (LATER, "--max-false-alarms", 31, 29),
        (LABELLED, "--max-in-alarm", 4, 2),
        (plant(ROWS, 10_080).with_columns(LABELLED["label"]), "--min-caught", 0, 1),
        (plant(900, 10_080, [slice(row, row + 2) for row in (400, 414, 428)]), "--max-chattering", 3, 2),
        (plant(ROWS, 10_080, [slice(500, 3000)]), "--max-stale", 1, 0),
        (
            LATER.with_columns(level=pl.when(pl.col("time") < LATER["time"][2160]).then("level")),
            "--max-blind",
            51,
            49,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_limit_sets_the_exit_status(built, tmp_path, log, limit, passing, failing):
    path = saved(log, tmp_path / "a.csv")
    succeed("score", built, path, limit, passing)
    result = command("score", built, path, limit, failing, "--json")
    assert result.exit_code == 1
    assert len(json.loads(result.stdout)["failures"]) == 1


def test_a_limit_that_the_log_cannot_show_fails(built, tmp_path):
    result = command("score", built, saved(LATER, tmp_path / "a.csv"), "--min-caught", 50)
    assert result.exit_code == 1 and "cannot be checked" in result.stderr


def test_score_says_when_the_detector_has_learnt_the_log(built):
    assert "has learnt from" in command("score", built, built.with_name("train.csv")).stderr


def test_the_page_plots_each_alarm_keeps_names_as_text_and_needs_no_network(run):
    page = Page(dkdc.explain(run, LABELLED))
    assert page.values("id") == ["alarm-1", "alarm-2", "alarm-3"]
    assert {link.removeprefix("#") for link in page.values("href")} <= set(page.values("id"))
    assert not {"script", "link"} & {tag for tag, _ in page.elements} and not page.values("src")
    assert page.values("class").count("band") >= 3
    assert not any("nan" in path for path in page.values("d"))
    assert all(
        text in page.text for text in (FLOW, HEAD, "3 alarms in 3 days", "2 false alarms", "was expected")
    )
    assert not page.printed("accept")


def test_a_frozen_tag_has_no_expected_reading_and_its_plot_shows_where_it_stopped(run):
    log = plant(900, 10_080).with_columns(
        level=pl.when(pl.int_range(900) < 400).then("level").otherwise(5.25)
    )
    (event,) = dkdc.predict(run, log, events=True).iter_rows(named=True)
    assert (event["tag"], event["expected"], event["actual"]) == ("level", None, 5.25)
    text = Page(dkdc.explain(run, log)).text
    assert "level stayed at 5.25" in text
    assert (
        np.datetime64(re.search(r"level check \w+ .*?(2024\S+ \d\d:\d\d)", text)[1])
        < log["time"].to_numpy()[400]
    )


def test_a_new_state_is_named_in_place_of_a_reading_that_it_makes_nonsense_of(tmp_path):
    def with_pump(frame):
        running = pl.col(FLOW) > 50
        return frame.with_columns(
            amps=running * 30 + pl.col("level") / 10,
            control=pl.when(running).then(pl.lit("run")).otherwise(pl.lit("stop")),
        )

    dkdc.build(with_pump(plant(3000)), read_options=dkdc.ReadOptions(all_normal=True), out=tmp_path / "run")
    by_hand = pl.when(pl.int_range(900).is_between(400, 450)).then(pl.lit("by hand")).otherwise("control")
    text = Page(
        dkdc.explain(tmp_path / "run", with_pump(plant(900, 3000)).with_columns(control=by_hand))
    ).text
    assert "control had a state that training lacked" in text and "was expected" not in text


@pytest.mark.parametrize("clock", ["plain", "zoned", "none"])
def test_the_printed_accept_command_quiets_its_alarm(run, tmp_path, clock):
    frame = LATER.drop("time") if clock == "none" else LATER
    form = "%Y-%m-%d %H:%M:%S" + ("+02:00" if clock == "zoned" else "")
    log = saved(
        frame, tmp_path / "it's $(a) log;.csv", separator=";", decimal_comma=True, datetime_format=form
    )
    succeed("explain", run, log, *READING)
    commands = Page(run / "explain.html").printed("accept")
    assert len(commands) == 3
    assert commands[1][-4:] == ["--decimal", "comma", "--separator", ";"]
    succeed(*commands[1])
    events = dkdc.predict(run, log, dkdc.ReadOptions(separator=";", decimal="comma"), events=True)
    assert not events["first_row"].is_between(FAULTS[1].start, FAULTS[1].stop).any()


def test_the_printed_mute_command_drops_the_checks_and_the_pages_show_it(run):
    words = Page(dkdc.explain(run, LATER)).printed("mute")[-1]
    succeed(*words, "--reason", "under <repair>")
    assert not set(words[2:]) & set(dkdc.predict(run, LATER, events=True)["check"])
    for page in (dkdc.explain(run, LATER), dkdc.write_report(run)):
        assert re.search(rf"Muted check {words[2]} .*under <repair>", Page(page).text)


def test_the_report_shows_its_false_alarms_with_commands_that_run(run):
    page = Page(run / "report.html")
    assert len(page.values("id")) == len(page.printed("accept")) == 2
    assert all(check in page.text for check in check_ids(dkdc.Run.open(run).detector)[:-1])
    succeed(*(run if word == "RUN" else word for word in page.printed("accept")[0]))
    assert "Learnt accepted period 1" in Page(dkdc.write_report(run)).text
    assert "has learnt from" in command("score", run, page.printed("accept")[0][2]).stderr


def test_of_many_alarms_the_page_lists_some_and_a_command_that_lists_the_rest(run, tmp_path, monkeypatch):
    monkeypatch.setattr(explanation, "_MOST_ALARMS", 2)
    for module in (alarm_cards, explanation):
        monkeypatch.setattr(module, "IN_FULL", 1)
    succeed("explain", run, *daily_files(LATER, tmp_path, 1000))
    page = Page(run / "explain.html")
    assert "These are 2 of 3" in page.text
    (narrower,) = page.printed("explain")
    assert narrower[2:4] == [str(tmp_path / "day *.csv"), "--between"]
    succeed(*narrower)
    assert "These are" not in Page(run / "explain.html").text


def test_explain_replaces_only_its_own_page(built, tmp_path):
    log = saved(LATER[:400], tmp_path / "a.csv")
    for _ in range(2):
        succeed("explain", built, log, "--out", tmp_path / "a.html")
    assert "0 alarms" in Page(tmp_path / "a.html").text
    assert "not a page that dkdc wrote" in command("explain", built, log, "--out", log).stderr
    assert "is a folder" in command("explain", built, log, "--out", tmp_path).stderr


def test_compare_shows_what_changed_since_a_version_and_what_that_does_to_a_log(run, tmp_path):
    log = saved(LABELLED, tmp_path / "a.csv")
    succeed("mute", run, "--tag", HEAD)
    cheap = ("--core", "cortex-m0plus", "--rows", 50, "--optimize", "size")
    result = json.loads(succeed("compare", 1, run, log, "--json", *cheap))
    gone = set(check_ids(dkdc.history(run)[0].run.detector)) - set(check_ids(dkdc.Run.open(run).detector))
    assert {change["id"] for change in result["checks"] if change["after"] is None} == gone != set()
    assert [(one["only"], one["true"]) for one in result["log"]["lone_alarms"]] == [
        ("before", True),
        ("before", False),
        ("before", False),
    ]
    text = succeed("compare", run / "dkdc-history" / "1", run, log, *cheap)
    assert re.search(r"attacks caught +1 +0 +-1 +worse", text) and f"{min(gone)} has gone" in text
    assert [change["after"] for change in result["changes"] if change["name"] == "attacks caught"] == [None]
    assert "no version of" in command("compare", 9, run).stderr


@pytest.mark.parametrize(("normal", "labels"), [("0", [1, 1]), ("0", [1, 2]), ("1", [-1, -1]), ("1", [0, 0])])
def test_a_log_with_no_normal_row_is_scored_once_normal_is_named(built, normal, labels):
    log = plant(100, 10_080, [slice(20, 100)]).with_columns(label=np.repeat(labels, 50))
    score = dkdc.score(built, log, read_options=dkdc.ReadOptions(normal=normal))
    assert (score.labelled.attacks, score.labelled.caught) == (len(set(labels)), 1)
