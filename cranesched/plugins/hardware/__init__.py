"""The plugins for GPUs, pinned CPUs and NUMA nodes."""
