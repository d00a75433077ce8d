"""Fitting observers to trials by maximum likelihood."""
