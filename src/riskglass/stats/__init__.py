"""Statistics, as functions of arrays.

Every estimator takes row weights: in `Patients` if it has a variance, and otherwise as `weight`.
A row of weight 3 counts as three rows of the same patient, so it moves the estimate three times
as far and adds no precision. A row of weight 0 counts as absent. The unit of weight is arbitrary.
"""
