"""The risk model as plain data, and its one prediction path."""
