"""The compiled part of the Shapley explainer. Start at `pairs.solve_pairs`."""
