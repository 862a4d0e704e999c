"""Whether a model still suits its patients, and whether a challenger suits them better."""
