"""Tracks which volumes are free, assumed and attached."""
