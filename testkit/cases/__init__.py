"""Ready-made clusters and inputs that several tests use."""
