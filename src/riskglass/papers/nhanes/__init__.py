"""Cohorts from NHANES. The study NAME has its recipe in the module NAME, with _ for -.

A recipe is `def tables(survey: Survey) -> dict[str, DataFrame]`, keyed by the file names that the
study's `data` settings use. `OPTIONAL` maps each file that the study can do without to a function
that makes it from the survey. `FURTHER` names the tables, if any, that it reads from
`survey.more`.
"""
