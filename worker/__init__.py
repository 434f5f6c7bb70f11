"""Compute meta-features and evaluate algorithms in supervised processes, locally or via Celery."""
