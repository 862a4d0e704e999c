"""The public API: runs the stages and owns the run folder."""
