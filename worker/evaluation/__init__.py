"""Split, preprocess, fit and score."""
