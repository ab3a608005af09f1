"""The formats of load reports, node resource policies and node annotations."""
