"""Plumbing: cores, files, jobs, limits, seeds and signals."""
