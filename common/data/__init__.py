"""Tables and datasets, and the rules that convert a table to a dataset."""
