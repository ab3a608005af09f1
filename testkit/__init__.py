"""What tests and benchmarks share: manifests, drivers, API servers and the fault simulation."""
