"""From a table to a cohort: derived columns, eligibility and the guards."""
