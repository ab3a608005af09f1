"""The queue and the scheduling cycle. Objects in, decisions out."""
