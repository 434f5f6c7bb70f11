"""Rank a campaign's algorithms for a new dataset."""
