"""What the cycle asks of extenders, and what it makes of their answers."""
