"""GPUs, CPUs and NUMA nodes: what pods request, what nodes report, and how allocations are written."""
