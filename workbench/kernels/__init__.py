"""The few tuned routines. They work on NumPy or CuPy arrays, know nothing of tensors, and trust their arguments.

Most have a plain loop in `loops.py`, which says what they compute, and which the tests compare them with. Those marked
`@has_twin` have a CUDA kernel in `cuda/`.
"""
