"""A small GPT, to train. The cache and padding are in `decoder.py`, and a training loop is in `training.py`."""

import functools
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from workbench import nn, ops
from workbench.archive import load_arrays, save_arrays
from workbench.core import Tensor, Variable, no_grad, tensor
from workbench.core.shapes import whole
from workbench.files import FilePath
from workbench.models.byte_pairs import BytePairs
from workbench.models.checkpoints import checked_weights
from workbench.models.decoder import Attend, Decoder, join_heads, split_heads
from workbench.sequence import sample

KIND = "GPT weights"
MODEL_FILE, TRAINING_FILE = "model.npz", "training.npz"  # a folder has one; the second holds all that the first does
Drop = Callable[[Tensor], Tensor]


def block(x: Tensor, w: Mapping[str, Tensor], heads: int, attend: Attend, drop: Drop) -> Tensor:
    """One layer, from [rows, time, width] to the same. Each half reads a normalised copy of x, and adds to x.

    In the first half each position gathers from those up to it. In the second, each works alone on what it now holds.
    """
    projected = ops.layer_norm(x, w["norm_1"]) @ w["into_heads"]
    queries, keys, values = ops.split(split_heads(projected, x.shape[-1] // heads), 3, axis=1)
    x = x + drop(join_heads(attend(queries, keys, values)) @ w["from_heads"])

    hidden = ops.gelu(ops.layer_norm(x, w["norm_2"]) @ w["up"], approximate=True)
    return x + drop(hidden @ w["down"])


class GPT(Decoder):
    """A transformer that learns to give, after each token, the logits of the next. It is GPT-2 without the biases.

    `vocabulary` is a `BytePairs`, after whose ids comes `eos_token`. For a task with no text it is a number of ids, of
    which the last is `eos_token`. The model reads at most `context` tokens: `step` refuses more, and `write` slides on.

    >>> model = wb.models.GPT(10, layers=1, heads=2, width=16, context=8)
    >>> optimizer = wb.optim.AdamW(0.02)
    >>> for _ in range(30):
    ...     loss = optimizer.minimize(model.loss([[3, 1, 4, 1, 5]]))
    >>> logits, cache = model([[3, 1, 4, 1]])
    >>> logits.numpy().argmax(-1)  # what follows a 1 depends on what came before it
    array([[1, 4, 1, 5]])
    """

    def __init__(
        self,
        vocabulary: BytePairs | int,
        *,
        layers: int = 2,
        heads: int = 4,
        width: int = 96,
        context: int = 64,
        dropout: float = 0.0,
        seed: Any = 0,
    ) -> None:
        self.tokenizer = vocabulary if isinstance(vocabulary, BytePairs) else None
        tokens = len(self.tokenizer) + 1 if self.tokenizer else whole(vocabulary, "GPT: vocabulary", 1)
        sizes = {"layers": layers, "heads": heads, "width": width, "context": context}
        self.settings: dict[str, Any] = {name: whole(size, f"GPT: {name}", 1) for name, size in sizes.items()}
        self.settings["dropout"] = float(dropout)
        if width % heads:
            raise ValueError(f"GPT: heads={heads} must divide width={width}")
        if not 0 <= dropout < 1:
            raise ValueError(f"GPT: dropout must be at least 0 and below 1, not {dropout}")
        super().__init__({"eos_token_id": tokens - 1}, self.tokenizer, layers, tokens, context)

        generator = np.random.default_rng(seed)

        def normal(rows: int, columns: int, stddev: float) -> Variable:
            return Variable(generator.normal(0, stddev, (rows, columns)).astype("float32"))

        def ones() -> Variable:
            return Variable(np.ones(width, "float32"))

        even = width**-0.5  # a product with such a matrix keeps the size of x
        small = even / (2 * layers) ** 0.5  # 2 * layers results are added to x, and their variances add up
        self.embedding, self.positions, self.norm = normal(tokens, width, 0.05), normal(context, width, 0.05), ones()
        self.blocks = [
            {
                "norm_1": ones(),
                "into_heads": normal(width, 3 * width, even),
                "from_heads": normal(width, width, small),
                "norm_2": ones(),
                "up": normal(width, 4 * width, even),
                "down": normal(4 * width, width, small / 2),
            }
            for _ in range(layers)
        ]

    def _blocks(self, tokens: Tensor, positions: Tensor, attend: Attend, drop: Drop = lambda x: x) -> Tensor:
        x = drop(ops.gather(self.embedding, tokens) + self.positions[positions])
        for w in self.blocks:
            x = block(x, w, self.settings["heads"], attend, drop)
        return x

    def _logits(self, x: Tensor) -> Tensor:
        return ops.layer_norm(x, self.norm) @ self.embedding.T  # tied: the table that reads a token also scores it

    def loss(self, ids: Any, training: bool = False, seed: Any = None) -> Tensor:
        """The mean surprise, in nats, at each of `ids` but the first, given those before it. They are [rows, time].

        With `training`, dropout acts, and `seed` chooses its cells.
        """
        ids, context = tensor(ids), self.settings["context"]
        if ids.ndim != 2 or not 2 <= ids.shape[1] <= context + 1:
            raise ValueError(f"GPT: ids must be [rows, time] with time from 2 to {context + 1}, not {ids.shape}")
        rate = self.settings["dropout"] if training else 0
        drop = functools.partial(ops.dropout, rate=rate, seed=np.random.default_rng(seed))
        attend = functools.partial(ops.attention, causal=True)
        x = self._blocks(ids[:, :-1], tensor(np.arange(ids.shape[1] - 1)), attend, drop)
        return ops.reduce_mean(nn.softmax_cross_entropy(ids[:, 1:], self._logits(x)))

    def write(self, prompt: str = "", length: int = 100, temperature: float = 0.8, **options: Any) -> str:
        """The prompt and `length` more tokens, drawn by `wb.sequence.sample`, which gets `top_k`, `top_p` and `seed`.

        Each is drawn from the last `context` tokens. As those slide, every position changes, so no cache can help.
        """

        def step(token: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
            window = ops.concat([before, token[:, None]], 1)[:, -self.settings["context"] :]
            return self(window)[0][:, -1, :-1], window  # without EOS

        ids = tensor([self.encode(prompt) or [self.eos_token]])
        with no_grad():
            drawn = sample(step, ids[:, -1], None, length, temperature, state=ids[:, :-1], **options)
        return prompt + self.decode(drawn.tokens)

    def encode(self, text: str) -> list[int]:
        """The ids of a text's tokens."""
        return list(self._need_tokenizer().encode(text).tolist())

    def decode(self, ids: Any) -> str:
        """The text of these ids, with `<end>` for `eos_token`."""
        ids = tensor(ids).numpy().ravel()
        parts = np.split(ids, np.flatnonzero(ids == self.eos_token))
        return "<end>".join(self._need_tokenizer().decode(part[part != self.eos_token]) for part in parts)

    @property
    def weights(self) -> dict[str, Variable]:
        """Every variable, by names such as "embedding" and "blocks.0.up"."""
        inner = {f"blocks.{k}.{name}": v for k, w in enumerate(self.blocks) for name, v in w.items()}
        return {"embedding": self.embedding, "positions": self.positions, **inner, "norm": self.norm}

    def save(self, folder: FilePath) -> None:
        """Write the settings, the tokenizer and the weights to `model.npz` in the folder, which is made if need be."""
        folder = Path(folder).expanduser()
        if (folder / TRAINING_FILE).exists():
            raise FileExistsError(f"{folder} holds a training run, which saves itself. For a copy, name another folder")
        folder.mkdir(parents=True, exist_ok=True)
        save_arrays(folder / MODEL_FILE, KIND, self._to_arrays())

    @classmethod
    def load(cls, folder: FilePath) -> Self:
        """The model that `save` or `wb.models.train_gpt` left in a folder. Reading it runs no code."""
        folder = Path(folder).expanduser()
        for path in (folder / MODEL_FILE, folder / TRAINING_FILE):
            if path.is_file():
                return cls._from_arrays(load_arrays(path, KIND), path)
        raise FileNotFoundError(f"There is no {MODEL_FILE} or {TRAINING_FILE} in {folder.absolute()}")

    def _to_arrays(self) -> dict[str, Any]:
        vocabulary = self.tokenizer.to_dict() if self.tokenizer else len(self.embedding)
        weights = {name: w.numpy() for name, w in self.weights.items()}
        return {"settings": json.dumps({"vocabulary": vocabulary, **self.settings}), **weights}

    @classmethod
    def _from_arrays(cls, arrays: Mapping[str, Any], path: Path) -> Self:
        try:
            settings = json.loads(str(arrays["settings"]))
            vocabulary = settings.pop("vocabulary")
            model = cls(vocabulary if isinstance(vocabulary, int) else BytePairs.from_dict(vocabulary), **settings)
            saved = checked_weights("GPT", arrays, {name: w.shape for name, w in model.weights.items()})
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error}") from error
        for name, w in model.weights.items():
            w.assign(saved[name])
        return model
