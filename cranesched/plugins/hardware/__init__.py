"""The rules for GPU cards, pinned CPUs and NUMA nodes."""
