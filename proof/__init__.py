"""Every feature at once, under faults, judged by a checker that shares no code with the scheduler."""
