"""Candidate models, grouped validation, intervals and allometry."""
