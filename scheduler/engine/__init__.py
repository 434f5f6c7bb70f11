"""The scheduler loop: plan requests, dispatch jobs and record results."""
