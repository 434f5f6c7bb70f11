"""Executors: run jobs in local processes or on Celery workers."""
