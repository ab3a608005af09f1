"""Calls to scheduler extenders."""
