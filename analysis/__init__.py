"""Metrics, comparisons, figures and reports."""
