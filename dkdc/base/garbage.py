"""Keeps Python's collector of reference cycles from slowing a build."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS = 250_000
"""Between collections. At Python's default, a build walks through all of torch's objects several times."""


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Also a decorator."""
    before = gc.get_threshold()
    gc.set_threshold(_NEW_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
