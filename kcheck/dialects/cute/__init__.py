"""The driver for NVIDIA's CuTe DSL: its regions, types, library and rules."""
