"""How long steps tell a caller how far they are."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""
Notify = Callable[[str], None]
"""Called with a sentence that a reader of the results should know."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nothing."""


def unheard(sentence: str) -> None:
    """Tell nobody."""


def as_step(progress: Progress, stage: str, step: int, steps: int) -> Progress:
    """Reports a smaller job's progress as that of one `step` of a stage, counted from 0."""
    return lambda _, done, total: progress(stage, step * total + done, steps * total)
