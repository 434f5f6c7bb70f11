"""Create, extend, merge and import campaigns."""
