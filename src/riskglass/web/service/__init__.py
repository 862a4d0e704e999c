"""Predictions and explanations over HTTP."""
