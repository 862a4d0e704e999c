"""Matching new patients to a saved model, through one gate."""
