"""Carries ClusterNodeResourcePolicies onto their nodes."""
