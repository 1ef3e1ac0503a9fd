"""The sizes at which each workload is timed, and the share of a peer's time that we aim to stay under."""

from functools import partial

from benchmarks.workloads import (
    CRF,
    GPT,
    AMSGrad,
    BeamSearch,
    Convolution,
    PeriodicResample,
    Segments,
    SmallCNN,
    Tape,
    TopK,
)

WIDE = partial(Convolution, (32, 32, 32, 32), (3, 3, 32, 64))
ON_THE_CPU = {
    "conv2d 3x3": (WIDE, {"torch": 1.4, "mygrad": 1 / 3}),
    "conv2d dilation 4": (partial(WIDE, rate=4), {"torch": 1.4}),
    "conv2d stride 2": (partial(Convolution, (8, 64, 64, 64), (3, 3, 64, 64), stride=2), {"torch": 1.4}),
    "conv2d one channel": (partial(Convolution, (64, 28, 28, 1), (5, 5, 1, 16)), {"torch": 1.2, "mygrad": 1 / 3}),
    "conv1d dilation 64": (partial(Convolution, (16, 4096, 32), (2, 32, 32), rate=64), {"torch": 1.4}),
    "conv3d dilation 2": (partial(Convolution, (2, 16, 32, 32, 8), (3, 3, 3, 8, 16), rate=2), {"torch": 3.0}),
    "cnn gradient": (partial(SmallCNN, 64), {"torch": 2.0}),
    "gpt gradient, 0.8M": (partial(GPT, 12, 64, 128, 4, 4), {"torch": 1.15}),
    "gpt gradient, 11M": (partial(GPT, 2, 256, 384, 6, 6), {"torch": 1.15}),
    "periodic_resample": (partial(PeriodicResample, 256, 256), {"torch": 1.0}),
    "top_k": (partial(TopK, 64), {"torch": 0.7}),
    "beam search": (partial(BeamSearch, 16), {"torch": 0.9}),
    "segment sum": (partial(Segments, "sum", 200_000, 10_000), {"torch": 1.0}),
    "crf gradient": (partial(CRF, 32), {"torch": 0.6}),
    "amsgrad": (partial(AMSGrad, 5_000_000), {"torch": 1.2}),
    "tiny ops": (Tape, {"torch": 1.5, "autograd": 0.7}),
}
ON_A_GPU = {  # the workload as a function of a size, that size, and the target
    "conv2d 3x3": (lambda n: Convolution((n, 32, 32, 32), (3, 3, 32, 64)), 256, 1.5),
    "conv2d wide": (lambda n: Convolution((n, 56, 56, 64), (3, 3, 64, 64)), 128, 1.6),
    "conv2d dilation 4": (lambda n: Convolution((n, 32, 32, 32), (3, 3, 32, 64), rate=4), 256, 1.5),
    "conv2d stride 2": (lambda n: Convolution((n, 32, 32, 64), (3, 3, 64, 128), stride=2), 256, 1.5),
    "conv2d one channel": (lambda n: Convolution((n, 28, 28, 1), (5, 5, 1, 16)), 1024, 1.5),
    "conv1d dilation 64": (lambda n: Convolution((n, 4096, 32), (2, 32, 32), rate=64), 128, 1.6),
    "conv3d dilation 2": (lambda n: Convolution((n, 16, 32, 32, 8), (3, 3, 3, 8, 16), rate=2), 16, 1.0),
    "cnn gradient": (SmallCNN, 1024, 2.0),
    "gpt gradient, 0.8M": (lambda n: GPT(n, 64, 128, 4, 4), 32, 3.0),
    "gpt gradient, 11M": (lambda n: GPT(n, 256, 384, 6, 6), 64, 1.4),
    "periodic_resample": (lambda n: PeriodicResample(n, 1024), 1024, 1.3),
    "top_k": (TopK, 256, 2.0),
    "beam search": (BeamSearch, 64, 3.0),
    "segment sum": (lambda n: Segments("sum", 200 * n, n), 10_000, 1.3),
    "segment max": (lambda n: Segments("max", 200 * n, n), 10_000, 1.5),
    "crf gradient": (CRF, 256, 1.0),
    "amsgrad": (lambda n: AMSGrad(5000 * n), 10_000, 0.6),
}
