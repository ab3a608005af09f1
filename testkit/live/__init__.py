"""Helpers for tests that run real processes: the control plane, kube-scheduler, Prometheus and our own."""
