"""The GPU's twins of some routines: CUDA source, what launches it, and the trials that it must pass first.

Each `.cu` file is compiled when it is first needed, after `common.cu`.
"""
