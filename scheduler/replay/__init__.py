"""Simulate campaigns on stored results, to compare strategies without running algorithms."""
