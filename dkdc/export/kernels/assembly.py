"""The whole network as one assembly function and the table that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dkdc.export.kernels.candidates import Site
from dkdc.export.kernels.choice import Variant, in_turn
from dkdc.export.kernels.layers import Layer
from dkdc.export.kernels.machines.machine import Machine
from dkdc.export.kernels.machines.thumb2 import Helium
from dkdc.export.kernels.memory import CODES, LOGITS, SLOT_BYTES, TABLE_ALIGNMENT, WORD, Vector, round_up
from dkdc.export.memories import Memory

# The C function that passes the table, with alignment and unwinding entries.
_WRAPPER_SIZE = 44
_REALIGNING_SIZE = 72


@dataclass(frozen=True)
class Assembly:
    guard: str
    lines: list[str]
    sections: list[tuple[str, list[int]]]
    """The table's words, under their titles."""
    needs_unaligned_loads: bool


def assembly_variants(kind: type[Machine], layers: Sequence[Layer], memory: Memory) -> list[Variant[Machine]]:
    """Empty if any layer is too unusual for the assembly."""
    # Hidden layers take turns with two buffers, so that none overwrites its own inputs.
    hidden = [layer.outputs for layer in layers[:-1]]
    first, second = (kind.hidden.size * round_up(max(hidden[turn::2], default=0), 4) for turn in (0, 1))
    lift = 0 if kind.hidden.signed else 128
    buffers = []
    for index, layer in enumerate(layers[:-1]):
        relu_stores_zeros = not kind.hidden.signed and layer.rectified and layer.low + lift == 0
        buffers.append(Vector(kind.hidden, SLOT_BYTES + first * (index % 2), often_zero=relu_stores_zeros))
    scratch = SLOT_BYTES + first + second

    vectors = [CODES, *buffers, LOGITS]
    stages = []
    for number, (layer, (source, target)) in enumerate(zip(layers, pairwise(vectors), strict=True), start=1):
        lifted = layer.lifted(0 if source.callers else lift, 0 if target.callers else lift)
        heading = kind()
        heading.note(
            f"Layer {number}: {layer.inputs} in, {layer.outputs} out, {layer.nonzero} non-zero weights"
        )
        heading.section(f"Layer {number}")
        heading.reserve(scratch)
        stages += [
            [Variant(0, 0, (heading,))],
            Site(kind, memory, lifted, source, target, scratch).variants(),
        ]

    ending = kind()
    if issubclass(kind, Helium):
        ending.section("room for the last vector load")
        ending.constants([0] * 4)
    overhead = _WRAPPER_SIZE + kind.entry_size + ending.size
    variants = in_turn(*stages, [Variant(overhead, 0, (ending,), overhead)])
    return sorted(map(_with_extras, variants), key=lambda variant: variant.size)


def assemble(variant: Variant[Machine]) -> Assembly:
    body = [line for part in variant.parts for line in part.lines]
    entry, ending = type(variant.parts[0])(), type(variant.parts[0])()
    entry.enter(body, _frame(variant))
    ending.leave(body, _frame(variant))
    sections: list[tuple[str, list[int]]] = []
    for part in variant.parts:
        if part.aligned and WORD.size * sum(len(words) for _, words in sections) % TABLE_ALIGNMENT:
            sections.append(("padding", [0]))
        sections += [(title, np.frombuffer(content, "<u4").tolist()) for title, content in part.sections]
    return Assembly(entry.guard, entry.lines + body + ending.lines, sections, _needs_unaligned_loads(variant))


def _with_extras(variant: Variant[Machine]) -> Variant[Machine]:
    large_frame = 4 * (_frame(variant) // 508)  # takes several instructions to make and to free
    realigning = _REALIGNING_SIZE if _needs_unaligned_loads(variant) else 0
    return replace(variant, size=variant.size + large_frame + realigning, seldom=realigning)


def _needs_unaligned_loads(variant: Variant[Machine]) -> bool:
    return any(part.loads_words_of_codes for part in variant.parts)


def _frame(variant: Variant[Machine]) -> int:
    return round_up(max(part.frame for part in variant.parts), 8)
