"""Predictions and a cohort in, results out."""
