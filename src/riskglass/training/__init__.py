"""The procedure, with every learned step, and its resampling."""
