"""GPU cards, CPUs and NUMA nodes: what pods ask for, what nodes report, and what is written down."""
