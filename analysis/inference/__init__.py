"""Fitting subject models to trials, and comparing them."""
