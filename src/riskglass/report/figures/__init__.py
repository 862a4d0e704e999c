"""Results as figures, each with its caption and its numbers."""
