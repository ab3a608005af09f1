"""Reservations for jobs that wait on a full cluster, backfill around them, and expected start times."""
