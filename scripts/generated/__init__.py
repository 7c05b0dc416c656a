"""Writes small CuTe kernels, and has the real compiler judge them."""
