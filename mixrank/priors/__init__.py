"""Priors, their fits, and the posterior, on arrays."""
