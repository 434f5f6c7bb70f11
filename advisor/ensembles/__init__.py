"""Combine a campaign's algorithms, from its stored predictions and scores."""
