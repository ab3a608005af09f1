"""Runs the scheduler on a cluster that exists only in memory."""
