"""The part of Python that the scan is written in.

- Every number is a signed 32-bit integer or a bool. Nothing may overflow, and no negative number is
  shifted left. There is no division.
- Constants are module-level integers, or the fields and annotated properties of the detector's records.
  A field or a loop variable that is called `tag` holds a tag's index, and is printed as the tag's name.
- What changes is a local variable, or a member of a `Struct`.
- Statements are assignments, `if`, `while`, `return`, calls, and `for` over `range`, a tuple of records
  or `enumerate` of one. `sum` and `any` take a generator. `len`, `min`, `max` and `abs` work as usual.
  An `assert` is for the type checker, and is left out.
- Every loop ends on a count that follows from the constants and the turn, so that a scan's time has a bound.
- A call that changes something stands alone, is assigned, or is a condition. It is never an argument.
- Comments and docstrings are printed with the code that they describe.
"""

import array as typed_arrays
from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
AnyStruct = TypeVar("AnyStruct", bound="Struct")
Storage = type[np.generic]

Readings = Annotated[Sequence[float], np.float32]
Levels = Annotated[Sequence[int], np.int16]
LevelsOut = Annotated[MutableSequence[int], np.int16]
Codes = Annotated[Sequence[int], np.int8]
CodesOut = Annotated[MutableSequence[int], np.int8]

_UNSET = 0x55
"""Fills a new local array, so that a scan that counts on zeros goes wrong here as it would in C."""


@dataclass(frozen=True)
class Slot:
    """How one member of a `Struct` is stored."""

    kind: "Storage | type[Struct]"
    length: int | str | None = None
    """For an array: a number, or the attribute of the struct's record that gives one or has one."""
    record: str = ""
    """For a struct within a struct: the attribute that leads to its own record."""
    on_device: bool = True


@dataclass
class Struct:
    """Variables that belong together. A device keeps only those members that its detector reads."""

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, int) and int(value) not in values_of(
            self.__dataclass_fields__[name].metadata["slot"].kind
        ):
            raise OverflowError(f"{type(self).__name__}.{name} cannot hold {value}.")
        super().__setattr__(name, value)


def scalar(kind: Storage, *, on_device: bool = True) -> Any:
    return field(metadata={"slot": Slot(kind, on_device=on_device)})


def array(kind: Storage, length: int | str) -> Any:
    return field(metadata={"slot": Slot(kind, length)})


def part(kind: type[Struct], record: str = "") -> Any:
    return field(metadata={"slot": Slot(kind, record=record)})


def slots(kind: type[Struct]) -> dict[str, Slot]:
    return {member.name: member.metadata["slot"] for member in fields(kind)}


def follow(record: object, path: str | Sequence[str]) -> Any:
    """The attribute at the end of a path, or None if a record on the way is absent."""
    for name in filter(None, path.split(".")) if isinstance(path, str) else path:
        if record is not None:
            record = getattr(record, name)
    return record


def length_of(slot: Slot, record: object) -> int:
    found = follow(record, slot.length) if isinstance(slot.length, str) else slot.length
    return len(found) if isinstance(found, Sequence) else int(found or 0)


def new(kind: type[AnyStruct], record: object) -> AnyStruct:
    """A struct with arrays of the sizes that this record needs. Its scalars are 0, and its arrays unset."""
    members: dict[str, object] = {}
    for name, slot in slots(kind).items():
        if issubclass(slot.kind, Struct):
            members[name] = new(slot.kind, follow(record, slot.record))
        else:
            members[name] = 0 if slot.length is None else new_array(slot.kind, length_of(slot, record))
    return kind(**members)


def new_array(kind: Storage, length: int) -> MutableSequence[int]:
    """An unset array. Its length must be one of the detector's constants."""
    return typed_arrays.array(np.dtype(kind).char, [_UNSET] * length)


def clear(values: MutableSequence[int]) -> None:
    """Sets a whole array to 0."""
    for index in range(len(values)):
        values[index] = 0


def forget(state: Struct) -> None:
    """Sets all of a struct to 0."""
    for name, slot in slots(type(state)).items():
        if issubclass(slot.kind, Struct):
            forget(getattr(state, name))
        elif slot.length is None:
            setattr(state, name, 0)
        else:
            clear(getattr(state, name))


def bits_of(readings: Readings, tag: int) -> int:
    """The 32 bits of a reading's float. They are negative if the reading is."""
    return int(np.float32(readings[tag]).view(np.int32))


def unlikely(condition: bool) -> bool:
    """Tells the C compiler that a condition is false on most scans."""
    return condition


def outside(value: int, low: int, high: int) -> bool:
    """Whether a value has left its band. `low` must not be above `high`."""
    return value < low or value > high


def times(weight: int, level: int) -> int:
    """A product that stays one multiply instruction where the weight is a constant."""
    return weight * level


def for_speed() -> bool:
    """True only in C that is printed for speed. It may choose a quicker way to the same answer."""
    return False


def on_thumb1() -> bool:
    """True only in C for speed on Cortex-M0+, where written-out code is longest. It must change no answer."""
    return False


def report_score(check: int, score: int) -> None:
    """Lets the host's `Scanner.check_scores` see one check's score. It costs a device nothing."""


def noinline(function: Function) -> Function:
    """Keeps a function out of its callers' code. All others are inlined."""
    return _marked(function, "noinline")


def compact(function: Function) -> Function:
    """Like `noinline`. Even in C for speed, the compiler is asked to keep this function's code short."""
    return _marked(noinline(function), "compact")


def unrolled(function: Function) -> Function:
    """For speed, this function's loops over constants are written out, with the constants in place.

    Where a written-out loop calls such a function, its body takes the place of the call.
    """
    return _marked(function, "unrolled")


def primitive(function: Function) -> Function:
    """The C for this function is written by hand, in export/primitives, to use a core's own instructions."""
    return _marked(function, "primitive")


def batched(function: Function) -> Function:
    """The host's fast path skips this function: it has done that work for a whole batch beforehand."""
    return _marked(function, "batched")


def marks_of(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(vars(function).get("marks", ()))


def _marked(function: Function, mark: str) -> Function:
    vars(function)["marks"] = marks_of(function) | {mark}
    return function


def values_of(kind: Storage) -> range:
    """All that a member of this type can hold."""
    if kind is np.bool_:
        return range(2)
    limits = np.iinfo(np.dtype(kind).name)
    return range(limits.min, limits.max + 1)
