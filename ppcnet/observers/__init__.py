"""Analytic observers, each written once against ``Evidence``."""
