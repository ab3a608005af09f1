"""Why a pod waits and what would let it run, or how its node ranks."""
