"""The five published studies: their settings and their NHANES tables."""
