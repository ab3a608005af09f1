"""Load-aware scheduling, node watermarks and resource amplification."""
