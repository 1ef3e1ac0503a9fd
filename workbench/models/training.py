"""Training a GPT on a text, so that it can be stopped at any moment and go on later.

Two things make that exact. All that a step draws, and its learning rate, follow from the step's number. And all that
the steps change is in one file, which is replaced whole.
"""

import hashlib
import json
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from workbench import data, ops, optim
from workbench.archive import load_arrays, save_arrays
from workbench.core import gradients, no_grad
from workbench.core.shapes import whole
from workbench.files import FilePath
from workbench.models.byte_pairs import BytePairs
from workbench.models.gpt import GPT, KIND, MODEL_FILE, TRAINING_FILE

SAVE_SECONDS = 3.0
WARMUP_STEPS = 100
REPORT_STEPS = 100
SAMPLE_TOKENS = 50
LARGEST_FILE = 50_000_000  # bytes
Ids = NDArray[np.int32]


@dataclass(frozen=True)
class Settings:
    """What `train_gpt` takes as keywords. A folder is tied to those that it began with."""

    layers: int = 2
    heads: int = 4
    width: int = 96
    context: int = 64
    dropout: float = 0.1
    merges: int = 500
    batch_size: int = 8
    learning_rate: float = 6e-3
    seed: int = 0

    def __post_init__(self) -> None:
        whole(self.batch_size, "train_gpt: batch_size", 1)
        whole(self.seed, "train_gpt: seed")
        if not 0 < self.learning_rate < math.inf:
            raise ValueError(f"train_gpt: learning_rate must be above 0 and finite, not {self.learning_rate}")

    def rate(self, step: int) -> float:
        """Up in a line, then down as one over the root of the step. With no end in sight, a run can be lengthened."""
        return self.learning_rate * min((step + 1) / WARMUP_STEPS, math.sqrt(WARMUP_STEPS / (step + 1)))


def train_gpt(
    source: FilePath, folder: FilePath, steps: int = 2000, *, encoding: str | None = None, **settings: Any
) -> Iterator["Run"]:
    """Train a GPT on a text until it has taken `steps` in all, going on from what `folder` holds.

    `source` is a file, or a string of several lines. Its last tenth is held out. The keywords are those of `Settings`.
    This yields the `Run` as it was found, and again after each step. It saves every few seconds and after the last.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for steps in (2, 4):
    ...         print([run.step for run in wb.models.train_gpt(wb.data.alice()[:3000], folder, steps, width=8)])
    [0, 1, 2]
    [2, 3, 4]
    """
    whole(steps, "train_gpt: steps", 1)
    run, ids, held_out = _begin(_read(source, encoding), Path(folder).expanduser(), Settings(**settings))
    model, variables, chosen = run.model, list(run.model.weights.values()), run.settings
    window = np.arange(chosen.context + 1)
    yield run
    for step in range(run.step, steps):
        generator = np.random.default_rng([chosen.seed, step])
        starts = generator.integers(len(ids) - chosen.context, size=(chosen.batch_size, 1))
        loss = model.loss(ids[starts + window], training=True, seed=generator)
        with no_grad():
            clipped, norm = optim.clip_by_global_norm(gradients(loss, variables), 1.0)
        loss, norm = ops.stack([loss, norm]).numpy().tolist()  # the one wait for a GPU, and the end of the history
        if not math.isfinite(norm):
            raise FloatingPointError(f"train_gpt: the gradient is {norm} at step {step}. Lower learning_rate")
        run.optimizer.apply_gradients(zip(clipped, variables, strict=True))
        run.losses.append(float(loss))
        if run.step % REPORT_STEPS == 0 or run.step == steps:
            run.report(held_out)
        if run.step == steps or time.monotonic() > run.next_save:
            run.save()
        yield run


@dataclass(repr=False)
class Run:
    """A model in training. `losses` has each step's, and `held_out` and `samples` go by the number of steps taken."""

    path: Path
    settings: Settings
    text_hash: str
    model: GPT
    losses: list[float] = field(default_factory=list)
    held_out: dict[int, float] = field(default_factory=dict)
    samples: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.optimizer = optim.AdamW(self.settings.rate, beta2=0.99, weight_decay=0.1)
        self.next_save, self._last_seen = time.monotonic() + SAVE_SECONDS, _written_at(self.path)

    def __repr__(self) -> str:
        return f"<Run of {self.step} steps, in {self.path.parent}>"

    @property
    def step(self) -> int:
        """How many steps have been taken."""
        return len(self.losses)

    def report(self, held_out: Ids) -> None:
        """Note the loss on windows of text that the model never trains on, and something that it writes."""
        with no_grad():
            self.held_out[self.step] = float(self.model.loss(held_out))
        self.samples[self.step] = self.model.write(length=SAMPLE_TOKENS, seed=self.step)

    def save(self) -> None:
        """Write the file now, as before a `break`."""
        if _written_at(self.path) != self._last_seen:
            raise RuntimeError(f"{self.path} has changed meanwhile. Is another notebook training in that folder?")
        began = time.monotonic()
        notes = [asdict(self.settings), self.text_hash, list(self.held_out.items()), list(self.samples.items())]
        slots = self.optimizer.to_arrays(list(self.model.weights.values()))
        arrays = {f"optimizer/{name}": slot for name, slot in slots.items()} | self.model._to_arrays()
        arrays |= {"losses": self.losses, "run": json.dumps(notes, default=np.generic.item)}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        save_arrays(self.path, KIND, arrays)
        self._last_seen = _written_at(self.path)
        self.next_save = began + max(SAVE_SECONDS, 5 * (time.monotonic() - began))  # a large model is slow to write

    @classmethod
    def load(cls, path: Path) -> Self:
        """The run as it was last saved."""
        arrays = load_arrays(path, KIND)
        model = GPT._from_arrays(arrays, path)
        try:
            settings, text_hash, held_out, samples = json.loads(str(arrays["run"]))
            run = cls(path, Settings(**settings), text_hash, model, arrays["losses"].tolist())
            run.held_out, run.samples = dict(held_out), dict(samples)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error
        slots = {name.removeprefix("optimizer/"): x for name, x in arrays.items() if name.startswith("optimizer/")}
        run.optimizer.from_arrays(slots, list(model.weights.values()), str(path))
        return run


def _begin(text: str, folder: Path, settings: Settings) -> tuple[Run, Ids, Ids]:
    """The folder's run or a new one, the ids to train on, and at most 32 windows of those that are held out."""
    path, text_hash, context = folder / TRAINING_FILE, hashlib.sha256(text.encode()).hexdigest(), settings.context
    if path.exists():
        run = Run.load(path)
        if run.text_hash != text_hash:
            raise ValueError(f"{folder} was trained on another text. Give it that text again, or name a new folder")
        if before := [f"{name}={x}" for name, x in asdict(run.settings).items() if x != getattr(settings, name)]:
            raise ValueError(f"{folder} was trained with {', '.join(before)}. Pass that again, or name a new folder")
    elif (folder / MODEL_FILE).exists() or folder.is_file():
        raise FileExistsError(f"{folder} holds something other than a training run. Name a new folder")
    else:
        stride = max(1000, len(text) // 100)  # a hundred excerpts are enough to learn the tokens from
        excerpts = "\n".join(text[i : i + 1000] for i in range(0, len(text), stride))
        shape = {name: getattr(settings, name) for name in ("layers", "heads", "width", "context", "dropout", "seed")}
        run = Run(path, settings, text_hash, GPT(BytePairs(excerpts, settings.merges), **shape))

    parts = (run.model.encode(text[i : i + 1_000_000]) for i in range(0, len(text), 1_000_000))  # to spare memory
    ids = np.concatenate([np.array(part, np.int32) for part in ([run.model.eos_token], *parts)])
    if len(ids) // 10 <= context:
        raise ValueError(
            f"The text is too short: it makes {len(ids) - 1} tokens, and context={context} needs {10 * context + 9}, "
            "since a tenth is held out. A few pages are the least, and a book is better"
        )
    ids, rest = np.split(ids, [len(ids) - len(ids) // 10])
    starts = np.linspace(0, len(rest) - context - 1, min(32, len(rest) // context), dtype=int)
    held_out = rest[starts[:, None] + np.arange(context + 1)]
    if not path.exists():
        run.report(held_out)
        run.save()
    return run, ids, held_out


def _read(source: FilePath, encoding: str | None) -> str:
    if isinstance(source, str) and ("\n" in source or len(source) > 1000):  # no file has such a name
        return source
    path = Path(source).expanduser()
    if path.is_file() and (size := path.stat().st_size) > LARGEST_FILE:
        raise ValueError(
            f"{path.name} has {size / 1e6:,.1f} MB. Save up to {LARGEST_FILE / 1e6:g} MB of it, and use that"
        )
    return data.text(path, encoding=encoding)


def _written_at(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None
