"""numba functions that choose GPUs and CPUs."""
