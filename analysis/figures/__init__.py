"""Figures. Each function's docstring is its caption: what to look for."""
