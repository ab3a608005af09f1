"""Gangs: pods that are placed in one trial, whole or not at all."""
