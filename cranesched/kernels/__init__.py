"""numba functions: arrays in, arrays out."""
