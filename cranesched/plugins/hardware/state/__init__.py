"""Tracks which GPUs and CPUs of each node are allocated."""
