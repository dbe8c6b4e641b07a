"""The one training loop: seeded, resumable, and stopped by a loss that is not a number."""

import math
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from dkdc.base.arrays import Float32, Int8, Int64
from dkdc.base.errors import DkdcError
from dkdc.base.progress import Progress
from dkdc.base.threads import one_thread
from dkdc.detector.encoder import CODE_QUANTISATION
from dkdc.distill.checkpoints import Checkpoints, Snapshot
from dkdc.distill.recipe import Schedule
from dkdc.records.models import History, Point, State

_CHECKPOINT_SECONDS = 20.0
_WARM_SHARE = 0.1
_SAMPLE_ROWS = 65536
_SAMPLE_CELLS = 16_000_000
_GATHERED_CELLS = 500_000
"""Several batches are gathered at once, since a call costs as much as a batch's rows."""


@dataclass(frozen=True)
class Examples:
    codes: Int8
    labels: Int64
    targets: Float32 | None = None
    """Logits to imitate."""

    def sample(self) -> "Examples":
        """Few enough rows to hold every activation of."""
        stride = len(self.codes) // min(_SAMPLE_ROWS, _SAMPLE_CELLS // self.codes.shape[1] + 1) + 1
        return Examples(self.codes[::stride].copy(), self.labels[::stride].copy())


@dataclass(frozen=True)
class Batch:
    inputs: Tensor
    labels: Tensor
    targets: Tensor
    done: float
    """The share of the stage that is over."""


@dataclass(frozen=True)
class Stage:
    name: str
    """Unique within a training: it seeds the order of the rows and names the checkpoint."""
    steps: int
    schedule: Schedule
    loss: Callable[[Batch], Tensor]
    validation_f1: Callable[[], float]
    before_update: Callable[[], None] = lambda: None
    """May change the gradients."""
    points: int = 8
    set_gradients: Callable[[Batch], None] | None = None
    """Takes the place of autograd, whose bookkeeping costs a tiny model more than its arithmetic."""


@dataclass(frozen=True)
class Trainer:
    seed: int
    device: torch.device
    progress: Progress
    checkpoints: Checkpoints

    def depending_on(self, *inputs: object) -> "Trainer":
        """A trainer that resumes only what was begun with these same inputs."""
        return replace(self, checkpoints=self.checkpoints.depending_on(*inputs))

    def within(self, title: str, before: int, total: int, size: int = 1) -> "Trainer":
        """A trainer whose stage shows as `size` parts of `total`, after the first `before`."""

        def report(_: str, done: int, steps: int) -> None:
            self.progress(title, 100 * (before * steps + size * done) // (total * steps), 100)

        return replace(self, progress=report)

    def rng(self, purpose: str, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), index])

    @contextmanager
    def seeded(self, purpose: str) -> Iterator[None]:
        """Seeds torch for a model's first weights, and then gives the caller's generator back."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.rng(purpose).integers(2**63)))
            yield

    def fit(self, model: nn.Module, examples: Examples, stage: Stage) -> History:
        model.to(self.device)
        optimiser = _Adam(model)
        start, best, history = 0, {}, []
        if saved := self.checkpoints.load(stage.name):
            start, best, history = saved.step, saved.best, list(saved.history)
            model.load_state_dict(to_tensors(saved.model))
            optimiser.load(saved.optimiser)

        saved_at = time.monotonic()
        for step, batch in enumerate(self._batches(examples, stage, start), start + 1):
            if stage.set_gradients is None:
                model.zero_grad()
                torch.autograd.backward(stage.loss(batch))
            with torch.inference_mode():
                if stage.set_gradients:
                    stage.set_gradients(batch)
                stage.before_update()
                optimiser.step(stage.schedule.rate * _rate_factor(stage, step))

            if step * stage.points % stage.steps < stage.points:
                loss = stage.loss(batch).item()
                if not (math.isfinite(loss) and all(own.isfinite().all() for own in model.parameters())):
                    raise _diverged(stage, step)
                history.append(Point(step, loss, stage.validation_f1()))
                if history[-1].validation_f1 >= max(point.validation_f1 for point in history):
                    best = to_arrays(model.state_dict())
            if step == stage.steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                weights = to_arrays(model.state_dict())
                snapshot = Snapshot(step, weights, optimiser.saved(), best, tuple(history))
                self.checkpoints.save(stage.name, snapshot)
                saved_at = time.monotonic()
            if step % 20 == 0 and step < stage.steps:
                self.progress(stage.name, step, stage.steps)

        self.progress(stage.name, stage.steps, stage.steps)
        if stage.schedule.keep == "best":
            model.load_state_dict(to_tensors(best))
        return tuple(history)

    def _batches(self, examples: Examples, stage: Stage, start: int) -> Iterator[Batch]:
        rows, size = len(examples.codes), stage.schedule.batch
        no_targets = np.empty((rows, 0), np.float32)
        columns = (
            examples.codes,
            examples.labels,
            no_targets if examples.targets is None else examples.targets,
        )
        per_epoch = math.ceil(rows / size)
        at_once = _GATHERED_CELLS // (size * examples.codes.shape[1]) + 1
        step = start
        while step < stage.steps:
            epoch, place = divmod(step, per_epoch)
            if place == 0 or step == start:
                order = self.rng(stage.name, epoch).permutation(rows)
            count = min(at_once, per_epoch - place, stage.steps - step)
            edges = np.arange(place, place + count + 1) * rows // per_epoch
            chosen, sizes = order[edges[0] : edges[-1]], np.diff(edges).tolist()
            gathered = (torch.from_numpy(column.take(chosen, axis=0)).to(self.device) for column in columns)
            for codes, labels, targets in zip(
                *(own.split_with_sizes(sizes) for own in gathered), strict=True
            ):
                step += 1
                yield Batch(to_inputs(codes), labels, targets, step / stage.steps)


class _Adam:
    """Calls torch's Adam as a function: its class imports the compiler, which takes a second."""

    def __init__(self, model: nn.Module) -> None:
        self._weights: list[Tensor] = list(model.parameters())
        self._means = [torch.zeros_like(own) for own in self._weights]
        self._squares = [torch.zeros_like(own) for own in self._weights]
        self._steps = [own.new_zeros(()) for own in self._weights]

    def step(self, rate: float) -> None:
        adam(
            self._weights,
            [cast(Tensor, own.grad) for own in self._weights],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def saved(self) -> State:
        return to_arrays(self._state())

    def load(self, saved: State) -> None:
        for name, tensor in self._state().items():
            tensor.copy_(torch.tensor(saved[name]))

    def _state(self) -> dict[str, Tensor]:
        return {str(index): own for index, own in enumerate(self._means + self._squares + self._steps)}


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """`one_thread`, and torch's own pool too."""
    before = torch.get_num_threads()
    with one_thread():
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def make_trainer(seed: int, device: str, progress: Progress, checkpoints: Path | None) -> Trainer:
    folder = Checkpoints(checkpoints).depending_on(seed, device, str(torch.__version__))
    return Trainer(seed, device_named(device), progress, folder)


def device_named(name: str) -> torch.device:
    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if name != "cpu" else []
    available = ["cpu", *(["cuda", *cuda] if cuda else [])]
    if name not in available:
        raise DkdcError(
            f"PyTorch {torch.__version__} finds no device {name!r} here. Give --device one of: "
            f"{', '.join(available)}. CUDA needs an NVIDIA driver and a CUDA build of PyTorch."
        )
    return torch.device(name)


def to_inputs(codes: Tensor) -> Tensor:
    return codes.float().mul_(CODE_QUANTISATION.scale)


@torch.no_grad()
def run_model(model: nn.Module, codes: Int8) -> Float32:
    device = next(model.parameters()).device
    blocks = torch.split(torch.from_numpy(codes), 2048)
    return torch.cat([model(to_inputs(block.to(device))) for block in blocks]).cpu().numpy()


def to_arrays(state: Mapping[str, Tensor]) -> State:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in state.items()}


def to_tensors(state: State) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in state.items()}


def _rate_factor(stage: Stage, step: int) -> float:
    if stage.schedule.shape == "constant":
        return 1.0
    done = (step - 0.5) / stage.steps
    return min(done / _WARM_SHARE, (1 - done) / (1 - _WARM_SHARE))


def _diverged(stage: Stage, step: int) -> DkdcError:
    return DkdcError(
        f"Training failed by step {step} of '{stage.name}': the loss became NaN or infinite. "
        f"Lower the recipe's `rate`, now {stage.schedule.rate:g}, or the weights under [loss]."
    )
