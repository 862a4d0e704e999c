"""Asking whether a table has follow-up, survey weights or a case-control sample."""
