"""Keeps numeric libraries on one thread, and lets one job run beside another.

Our matrices are too small to gain from more threads. Worse, idle workers spin, so beside one other busy
program a build took many times longer.
"""

import ctypes
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Self, TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")

_DEAF_SECONDS = 0.1
"""A thread that waits cannot be stopped, so it wakes this often."""


@contextmanager
def one_thread() -> Iterator[None]:
    """Also a decorator. It holds for the libraries that are loaded by the time it is entered."""
    with threadpool_limits(1):
        yield


class SideThreads:
    """Runs jobs on other threads, for the length of a `with` block.

    An error or an interrupt stops the jobs, as Ctrl-C would. A pool would wait for them, and a thread
    that is left inside a numeric library crashes Python as it ends.
    """

    def __init__(self) -> None:
        self._threads: list[Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for thread in self._threads:
            if thread.ident and thread.is_alive():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
                )
        for thread in self._threads:
            thread.join()

    def start(self, job: Callable[[], Item]) -> Callable[[], Item]:
        """Gives a function that waits for the result. The job must write no file."""
        outcomes: SimpleQueue[tuple[Item] | BaseException] = SimpleQueue()

        def run() -> None:
            try:
                outcomes.put((job(),))
            except BaseException as error:
                outcomes.put(error)

        def result() -> Item:
            outcome = None
            while outcome is None:
                with suppress(Empty):
                    outcome = outcomes.get(timeout=_DEAF_SECONDS)
            outcomes.put(outcome)  # for anyone else who waits
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome[0]

        thread = Thread(target=run, daemon=True)
        thread.start()
        self._threads.append(thread)
        return result


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Makes the next item on another thread while the caller works on this one. No item may be None."""
    item = next(items, None)  # the first may be slow to come, and only this thread can be interrupted
    with ThreadPoolExecutor(1) as pool:
        while item is not None:
            coming = pool.submit(next, items, None)
            yield item
            item = coming.result()
