from types import SimpleNamespace

from support import toy_dataset

from dkdc.base.progress import silent, unheard
from dkdc.base.threads import SideThreads
from dkdc.data.split import split_rows
from dkdc.encoding import fit_encoder, standard_encoder
from dkdc.pipeline import guards
from dkdc.pipeline.guards import ExpectedGuards, covering, fitted_guard
from dkdc.pipeline.settings import AlarmSettings

LOG = toy_dataset(rows=1000)
SPLIT = split_rows(LOG)
ALARM = AlarmSettings()


def test_an_early_guard_serves_any_curve_but_no_other_levels_or_budget(monkeypatch):
    def guard_of(encoder, alarm, early=None):
        return fitted_guard(LOG, SPLIT.every_row, encoder, alarm, silent, early).told(unheard).hash

    bent = covering(fit_encoder(LOG, SPLIT.train, "asinh"), LOG, SPLIT.every_row)
    with SideThreads() as threads:
        _, early = ExpectedGuards(LOG, SPLIT, ALARM).begin_in_turn(threads, SimpleNamespace(wait=int))
        for other in ((standard_encoder(LOG, SPLIT.train), ALARM), (bent, AlarmSettings(1e5))):
            assert guard_of(*other, early) == guard_of(*other)
        expected = guard_of(bent, ALARM)
        monkeypatch.setattr(guards, "fit_guard_alone", None)
        assert guard_of(bent, ALARM, early) == expected
