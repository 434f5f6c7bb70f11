"""Faster, bit-identical equivalents of scikit-learn's `fit` and `predict`.

The exception is `discriminant`, for wide tables, which is equal within rounding.
Only this package may use private scikit-learn names. `compatibility` handles their absence.
"""
