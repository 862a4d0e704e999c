"""File in, typed table out."""
