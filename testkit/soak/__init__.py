"""The same generator and checker on the real control plane, in real time."""
