"""The procedure: every learned step between a sample and its risk model."""
