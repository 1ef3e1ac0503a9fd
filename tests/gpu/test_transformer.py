import numpy as np

import workbench as wb


def test_a_block_and_its_gradient_only_queue_kernels(cost):
    x, positions = wb.tensor(np.ones((2, 4, 5, 8), "float32"), device="gpu"), wb.tensor(np.arange(5), device="gpu")

    def block(x):
        q, k = wb.rotary(wb.layer_norm(x), positions), wb.rms_norm(x[:, :2])
        read = wb.attention(q, k, k, positions > 0, causal=True)
        return wb.einsum("bhtd,bhtd", wb.gelu(read), wb.silu(read))

    assert cost(lambda: wb.grad(block)(x)).keys() == {"kernels"}
