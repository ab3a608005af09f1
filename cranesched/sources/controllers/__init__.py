"""Makes the pods that Kubernetes' controllers would make from workloads in files."""
