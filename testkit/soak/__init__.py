"""The same world and checker on the real control plane, in real time."""
