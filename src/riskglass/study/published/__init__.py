"""The published studies: their settings, and the recipes for their cohorts."""
