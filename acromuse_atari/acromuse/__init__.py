"""The ACROMUSE genetic algorithm (Algorithm 2 of the thesis)."""
