"""Active model selection: find the best algorithm for one table from few labeled rows."""
