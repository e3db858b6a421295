"""Deep Q-learning (Algorithm 1 of the thesis)."""
