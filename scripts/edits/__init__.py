"""Slips with tensors, made in published kernels. `scripts/tensor_edits.py` runs them."""
