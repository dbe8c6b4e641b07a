import threading

import pytest

from dkdc.base.threads import SideThreads


def test_a_result_or_an_error_reaches_everyone_who_waits():
    with SideThreads() as threads:
        first = threads.start(lambda: None)
        second = threads.start(lambda: [first()])
        failing = threads.start(lambda: int("no number"))
        assert (second(), first()) == ([None], None)
        with pytest.raises(ValueError, match="invalid literal"):
            failing()


def test_an_interrupt_stops_busy_and_waiting_threads():
    def endless():
        while True:
            sum(range(100))

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), SideThreads() as threads:
        threads.start(threads.start(endless))
        raise KeyboardInterrupt
    assert set(threading.enumerate()) <= before
