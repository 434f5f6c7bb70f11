"""The Celery worker service and its Flower dashboard."""
