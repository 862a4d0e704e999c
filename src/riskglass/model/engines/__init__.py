"""Outside AutoML engines, whose models cannot be turned into plain data."""
