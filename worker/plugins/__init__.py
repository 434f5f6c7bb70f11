"""Import, build and validate user-supplied estimators and functions."""
