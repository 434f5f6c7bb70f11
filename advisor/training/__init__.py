"""Search within a time budget, ensemble, refit, save and apply a model."""
