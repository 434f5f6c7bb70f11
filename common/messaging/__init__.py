"""Messages between the scheduler and workers, and their transport through Redis."""
