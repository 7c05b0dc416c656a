"""Generated programs that slice, tile, partition, copy and compute with tensors."""
