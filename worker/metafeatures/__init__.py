"""Meta-features: numeric characteristics of a problem, from which the learners predict regret."""
