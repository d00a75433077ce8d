"""Training on Lightning, and the run folders that it leaves."""
