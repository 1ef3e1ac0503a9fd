"""What is timed. A workload gives a function for the workbench, and one for each peer, with the same result."""

from functools import partial

import numpy as np

import workbench as wb


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "float32")


class Place:
    """Where each side keeps its inputs. On the CPU we are given NumPy's arrays, as a user would give them."""

    def __init__(self, device="cpu", torch_device="cpu"):
        self.device, self.torch_device = device, torch_device

    def ours(self, array):
        return array if self.device == "cpu" else wb.tensor(array, device=self.device)

    def theirs(self, torch, array):
        return torch.tensor(array, device=self.torch_device)


CPU = Place()


class Convolution:
    """Forward, and the gradients in the input and the filters."""

    def __init__(self, x, filters, stride=1, rate=1):
        self.x, self.filters, self.stride, self.rate = normal(*x), normal(*filters), stride, rate
        self.pads = [(taps - 1) * rate // 2 for taps in filters[:-2]]
        self.upstream = normal(x[0], *self.forward(self.x[:1], self.filters).shape[1:])

    def forward(self, x, filters):
        return wb.convolution(x, filters, [(pad, pad) for pad in self.pads], self.stride, self.rate)

    def workbench(self, place=CPU):
        x, filters, upstream = map(place.ours, (self.x, self.filters, self.upstream))
        return lambda: wb.vjp(self.forward, x, filters)[1](upstream)[0]

    def torch(self, torch, place=CPU, layout=lambda t: t):
        # By default the channels stay last in memory, which is PyTorch's faster layout on a CPU.
        x, upstream = (layout(place.theirs(torch, array).movedim(-1, 1)) for array in (self.x, self.upstream))
        filters = place.theirs(torch, self.filters).movedim((-1, -2), (0, 1)).contiguous()
        inputs, convolve = (x.requires_grad_(), filters.requires_grad_()), getattr(torch, f"conv{len(self.pads)}d")
        settings = {"stride": self.stride, "padding": self.pads, "dilation": self.rate}
        return lambda: torch.autograd.grad(convolve(*inputs, **settings), inputs, upstream)[0].movedim(1, -1)

    def mygrad(self, mygrad):
        x, upstream = (np.moveaxis(array, -1, 1).copy() for array in (self.x, self.upstream))
        filters = np.moveaxis(self.filters, (-1, -2), (0, 1)).copy()

        def run():
            inputs = mygrad.tensor(x, copy=False), mygrad.tensor(filters, copy=False)
            mygrad.nnet.conv_nd(*inputs, stride=self.stride, padding=self.pads, dilation=self.rate).backward(upstream)
            return np.moveaxis(inputs[0].grad, 1, -1)

        return run


class SmallCNN:
    """The gradient of two convolutions with ReLU and max-pooling, and a dense layer, on 28 × 28 images."""

    def __init__(self, batch):
        self.weights = [normal(5, 5, 1, 16) / 5, normal(16), normal(5, 5, 16, 32) / 20, normal(32)]
        self.weights.append(normal(1568, 10) / 50)
        self.x, self.labels = normal(batch, 28, 28, 1), np.arange(batch) % 10

    def workbench(self, place=CPU):
        *weights, x, labels = map(place.ours, [*self.weights, self.x, self.labels])

        def loss(weights, h=x):
            for filters, bias in weights[0:2], weights[2:4]:
                h = wb.max_pool(wb.relu(wb.bias_add(wb.convolution(h, filters, "SAME"), bias)), 2)
            return wb.reduce_mean(wb.nn.softmax_cross_entropy(labels, wb.reshape(h, [len(h), -1]) @ weights[4]))

        return lambda: wb.grad(loss)(weights)[1]

    def torch(self, torch, place=CPU):
        *weights, x, labels = (place.theirs(torch, array) for array in [*self.weights, self.x, self.labels])
        layout = torch.channels_last if place.torch_device == "cpu" else torch.contiguous_format
        weights = [w.permute(3, 2, 0, 1).contiguous(memory_format=layout) if w.ndim == 4 else w for w in weights]
        weights, x = [w.requires_grad_() for w in weights], x.movedim(-1, 1).contiguous(memory_format=layout)

        def run(h=x):
            for filters, bias in weights[0:2], weights[2:4]:
                h = torch.max_pool2d(torch.conv2d(h, filters, bias, padding=2).relu(), 2)
            loss = torch.nn.functional.cross_entropy(h.movedim(1, -1).flatten(1) @ weights[4], labels)
            return torch.autograd.grad(loss, weights)[1]

        return run


class GPT:
    """The gradient of a transformer with 65 tokens, a tied table, and neither biases nor scales."""

    def __init__(self, batch, steps, width, heads, layers):
        rng, self.heads = np.random.default_rng(0), heads
        block = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
        self.weights = [
            rng.normal(0, 0.02, s).astype("float32") for s in [(65, width), (steps, width), *block * layers]
        ]
        self.ids = rng.integers(65, size=(batch, steps + 1))

    def logits(self, weights, rows, norm, gelu, attend, permute):
        """The model, in the few functions that the two libraries spell differently."""
        (table, positions, *blocks), split = weights, (*rows.shape[:2], 3, self.heads, -1)
        x = rows + positions
        for into_heads, from_heads, up, down in zip(*[iter(blocks)] * 4, strict=True):
            q, k, v = permute((norm(x) @ into_heads).reshape(split), (2, 0, 3, 1, 4))
            x = x + permute(attend(q, k, v), (0, 2, 1, 3)).reshape(x.shape) @ from_heads
            x = x + gelu(norm(x) @ up) @ down
        return (norm(x) @ table.T).reshape(-1, len(table))

    def workbench(self, place=CPU):
        arrays = [*self.weights, self.ids[:, :-1], self.ids[:, 1:].ravel()]
        *weights, seen, following = (wb.tensor(array, device=place.device) for array in arrays)
        parts = wb.layer_norm, partial(wb.gelu, approximate=True), partial(wb.attention, causal=True), wb.transpose

        def loss(weights):
            logits = self.logits(weights, wb.gather(weights[0], seen), *parts)
            return wb.reduce_mean(wb.nn.softmax_cross_entropy(following, logits))

        return lambda: wb.grad(loss)(weights)[2]

    def torch(self, torch, place=CPU):
        f, weights = torch.nn.functional, [place.theirs(torch, w).requires_grad_() for w in self.weights]
        seen, following = (place.theirs(torch, ids) for ids in (self.ids[:, :-1], self.ids[:, 1:].ravel()))
        norm, gelu = partial(f.layer_norm, normalized_shape=weights[0].shape[1:]), partial(f.gelu, approximate="tanh")
        parts = norm, gelu, partial(f.scaled_dot_product_attention, is_causal=True), torch.permute

        def run():
            loss = f.cross_entropy(self.logits(weights, f.embedding(seen, weights[0]), *parts), following)
            return torch.autograd.grad(loss, weights)[2]

        return run


class PeriodicResample:
    def __init__(self, height, width):
        self.x, self.shape = normal(height, width, 64), (4 * height, 4 * width, 4)

    def workbench(self, place=CPU):
        return partial(wb.periodic_resample, place.ours(self.x), [*self.shape[:2], None])

    def torch(self, torch, place=CPU):
        x = place.theirs(torch, self.x)
        return lambda: x.unflatten(2, (4, 4, 4)).permute(0, 3, 1, 2, 4).reshape(self.shape)


class TopK:
    def __init__(self, rows):
        self.x = normal(rows, 201_028)

    def workbench(self, place=CPU):
        x = place.ours(self.x)
        return lambda: wb.top_k(x, 8).values

    def torch(self, torch, place=CPU):
        x = place.theirs(torch, self.x)
        return lambda: torch.topk(x, 8).values


class BeamSearch:
    """Four steps of searches of width 4. EOS is never chosen, so no side stops early."""

    def __init__(self, batch, vocabulary=50_257):
        self.batch, self.logits = batch, normal(batch * 4, vocabulary)
        self.logits[:, 0] = -30

    def workbench(self, place=CPU):
        logits, start = place.ours(self.logits), place.ours(np.ones(self.batch, int))
        return lambda: wb.sequence.beam_search(lambda _, state: (logits, state), start, 0, 4, 4).log_probs

    def torch(self, torch, place=CPU):
        logits, first = place.theirs(torch, self.logits), place.theirs(torch, np.float32([1, 0, 0, 0])).log()

        def run(scores=first.expand(self.batch, 4)):  # noqa: B008
            for _ in range(4):
                children = torch.log_softmax(logits, 1).unflatten(0, (self.batch, 4))
                scores = torch.topk((children + scores.unsqueeze(2)).flatten(1), 4).values
            return scores

        return run


class Segments:
    """Rows of 64, by their "sum" or their "max"."""

    def __init__(self, kind, rows, count):
        self.kind, self.count = kind, count
        self.arrays = normal(rows, 64), np.random.default_rng(0).integers(count, size=rows)

    def workbench(self, place=CPU):
        return partial(getattr(wb, f"unsorted_segment_{self.kind}"), *map(place.ours, self.arrays), self.count)

    def torch(self, torch, place=CPU):
        rows, ids = (place.theirs(torch, array) for array in self.arrays)
        if self.kind == "sum":
            return lambda: rows.new_zeros(self.count, 64).index_add_(0, ids, rows)
        return lambda: rows.new_full((self.count, 64), -np.inf).index_reduce_(0, ids, rows, "amax")


class CRF:
    """The gradient of the normaliser, for 20 tags."""

    def __init__(self, batch, length=50):
        self.arrays, self.lengths = (normal(batch, length, 20), normal(20, 20)), np.full(batch, length)

    def workbench(self, place=CPU):
        *arrays, lengths = map(place.ours, [*self.arrays, self.lengths])
        gradient = wb.grad(lambda x, moves: wb.sequence.crf_log_norm(x, lengths, moves).sum(), (0, 1))
        return lambda: gradient(*arrays)[1]

    def torch(self, torch, place=CPU):
        x, moves = (place.theirs(torch, array).requires_grad_() for array in self.arrays)

        def run():
            totals, *later = x.unbind(1)
            for scores in later:
                totals = scores + torch.logsumexp(totals.unsqueeze(2) + moves, 1)
            return torch.autograd.grad(torch.logsumexp(totals, 1).sum(), (x, moves))[1]

        return run


class AMSGrad:
    def __init__(self, cells):
        self.start = normal(cells)
        self.gradient = 1 + np.abs(self.start)  # far from 0, where the two libraries' epsilons differ

    def workbench(self, place=CPU):
        variable, gradient = wb.Variable(place.ours(self.start)), place.ours(self.gradient)
        optimizer = wb.optim.AMSGrad(1e-3)

        def run():
            optimizer.apply_gradients([(gradient, variable)])
            return variable

        return run

    def torch(self, torch, place=CPU):
        variable = place.theirs(torch, self.start)
        variable.grad, optimizer = place.theirs(torch, self.gradient), torch.optim.Adam([variable], 1e-3, amsgrad=True)

        def run():
            optimizer.step()
            return variable

        return run


class Tape:
    """The gradient of 10,000 ops on four numbers, where all the time goes on bookkeeping."""

    x = normal(4)

    @staticmethod
    def chain(sin, x):
        for _ in range(2500):
            x = sin(x) * 0.5 + x * 0.5
        return x.sum()

    def workbench(self):
        return partial(wb.grad(partial(self.chain, wb.sin)), self.x)

    def torch(self, torch):
        x = torch.tensor(self.x, requires_grad=True)
        return lambda: torch.autograd.grad(self.chain(torch.sin, x), x)[0]

    def autograd(self, autograd):
        return partial(autograd.grad(partial(self.chain, autograd.numpy.sin)), self.x)
