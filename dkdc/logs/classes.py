"""Turns the labels of all files into classes, and settles which label means normal."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np
import polars as pl

from dkdc.base.arrays import Int16
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import NORMAL, UNLABELLED
from dkdc.logs.cells import is_blank, recoded, value_key
from dkdc.logs.limits import MAX_CATEGORIES
from dkdc.logs.names import key, listed, natural_order, tidy, words
from dkdc.logs.options import ReadOptions
from dkdc.logs.vocabulary import ATTACK_WORDS, NORMAL_WORDS, UNLABELLED_WORDS

_NO, _YES = frozenset({"0", "false", "no", "n"}), frozenset({"1", "true", "yes", "y"})
_ANY_ATTACK = ATTACK_WORDS | _YES | {"-1"}
"""Labels that say no more than "not normal"."""
_NORMAL = rf"(?<![a-z])(?:no attack|{'|'.join(sorted(NORMAL_WORDS))})(?![a-z])"
_LEGEND = re.compile(rf"(-?\d+) ?[:=] ?{_NORMAL}|{_NORMAL} ?= ?(-?\d+)")
"""A column's name may explain its labels, as WADI's does: 1:No Attack."""


def label_key(text: str) -> str:
    """'A ttack', 'attack.' and 'ATTACK' are one label."""
    squeezed = "" if is_blank(text) else value_key(text).replace(" ", "").removesuffix(".")
    word = re.sub("[-_]", "", squeezed)
    return word if word in NORMAL_WORDS else squeezed


class Classes:
    """The classes met so far. Each kind of label column is added in turn, as each may have its own words."""

    def __init__(self, options: ReadOptions, known: Sequence[str]) -> None:
        self._given = None if options.normal is None else label_key(options.normal)
        self._unlabelled = {"", *UNLABELLED_WORDS, *map(label_key, options.unlabelled)} - {self._given}
        self._known = [label_key(name) for name in known]
        self._normal_name = known[0] if known else None
        self._attacks = list(known[1:])
        self.notes: list[str] = []
        self.met: dict[str, str] = {}
        """A spelling of every label so far, by its key."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self._normal_name or "normal", *self._attacks)

    def add(self, column: pl.Series, where: str) -> Int16:
        """The class of each row."""
        where = f"{where}, column {column.name!r}"
        runs = column.rle().struct.unnest()  # far fewer than the rows
        counted = runs.group_by(label="value").agg(count=pl.col("len").sum())
        if len(counted) > MAX_CATEGORIES:
            raise DkdcError(
                f"{where} has {len(counted):,} different labels and the limit is {MAX_CATEGORIES:,}. "
                "Name the label column with --label."
            )
        counts: Counter[str] = Counter()
        spellings: dict[str, str] = {}
        for text, count in (
            counted.cast({"label": pl.String}).fill_null("").sort("count", "label").reverse().rows()
        ):
            label = label_key(text)
            counts[label] += count
            spellings.setdefault(label, label if re.fullmatch(r"-?\d+", label) else tidy(text))
        self.met |= spellings
        # Beside another word for normal, None is a program's word for a gap.
        gap = self._given != "none" and any(label in counts for label in {"0", *NORMAL_WORDS} - {"none"})
        unlabelled = self._unlabelled | ({"none"} if gap else set())
        counts = Counter({label: count for label, count in counts.items() if label not in unlabelled})
        typos = _typos(counts, spellings)
        for typo, meant in typos.items():
            self.notes.append(f"{where}: took {spellings[typo]!r} for {spellings[meant]!r}.")
            counts[meant] += counts.pop(typo)

        normal = self._normal_labels(column.name, counts, where, spellings) if counts else []
        if counts and self._normal_name is None:
            self._normal_name = spellings[normal[0]] if normal else "0" if "1" in counts else None
        attacks = sorted(set(counts).difference(normal), key=natural_order)
        index = {label: self._attack_index(spellings[label], alone=len(attacks) == 1) for label in attacks}
        index |= dict.fromkeys(normal, NORMAL)
        index |= {typo: index[meant] for typo, meant in typos.items()}
        indices = recoded(runs["value"], lambda text: index.get(label_key(text), UNLABELLED))
        return np.repeat(indices.to_numpy().astype(np.int16), runs["len"].to_numpy())

    def _normal_labels(
        self, column: str, counts: Counter[str], where: str, spellings: dict[str, str]
    ) -> list[str]:
        """The labels that mean normal, commonest first. Empty where all rows are attacks."""
        labels = [label for label, _ in counts.most_common()]
        if self._given in counts:
            return [label for label in labels if label == self._given]
        if legend := _LEGEND.search(key(column)):
            return [label for label in labels if label in legend.groups()]
        if plain := [label for label in labels if label in NORMAL_WORDS]:
            return plain + [label for label in labels if label == "0"]
        name = set(words(column))
        says_normal, says_attack = name & NORMAL_WORDS, name & {*ATTACK_WORDS, "att", "fault", "outlier"}
        if says_normal and not says_attack and set(labels) <= _NO | _YES:
            return [label for label in labels if label in _YES]
        zeros = [label for label in labels if label in _NO]
        if self._known and set(labels) <= set(self._known):
            return [label for label in labels if label == self._known[0]]
        if self._known and self._known[0] in counts and self._known[0] not in _YES:
            return [self._known[0]]
        one_new_class = self._known and len(labels) == 1 and labels[0] not in _NO | _YES
        if one_new_class or ATTACK_WORDS.issuperset(labels):
            return []
        if not says_attack and _has_only_attacks(set(labels), self._given):
            return []
        # 0 means normal by custom, unless -1 hints at another custom or most rows would be attacks.
        if "-1" not in counts:
            if says_attack and not says_normal and (zeros or _YES.issuperset(labels)):
                return zeros
            if zeros and (len(labels) > 2 or 3 * sum(counts[label] for label in zeros) >= counts.total()):
                if len(labels) > 1:
                    self.notes.append(
                        f"{where}: took {spellings[zeros[0]]} for normal. If not, give --normal."
                    )
                return zeros
        raise DkdcError(
            f"{where} has the labels {listed(spellings[label] for label in labels)}, and it is not clear "
            'which means normal. Name it with --normal, and any that means "not labelled" with --unlabelled.'
        )

    def _attack_index(self, name: str, alone: bool) -> int:
        if label_key(name) == label_key(self.names[NORMAL]):
            name = "attack"  # 1 is normal in WADI's files, and an attack in most others
        label, known = label_key(name), [label_key(attack) for attack in self._attacks]
        if label in known:
            return 1 + known.index(label)
        if alone and label in _ANY_ATTACK and len(known) == 1 and known[0] in _ANY_ATTACK:
            return 1
        self._attacks.append(name)
        return len(self._attacks)


def _has_only_attacks(labels: set[str], normal: str | None) -> bool:
    """Whether labels that lack the one named as normal are of its kind, as on one day of a fault."""
    if normal in _YES:
        return labels <= _NO or labels == {"-1"}
    return normal in _NO and labels.isdisjoint({*_NO, "-1"})


def _typos(counts: Counter[str], spellings: dict[str, str]) -> dict[str, str]:
    """Rare labels one slip away from a common 'normal' or 'attack', and what they stand for."""
    return {
        label: meant
        for meant in ("normal", "attack")
        for label in counts
        if 10 * counts[label] <= counts[meant]
        and spellings[label].isalpha()
        and label[:1] == meant[0]
        and abs(len(label) - len(meant)) <= 1
        and SequenceMatcher(None, label, meant).ratio() > 0.8
    }
