"""One module per rule, holding its filter, score and bookkeeping."""
