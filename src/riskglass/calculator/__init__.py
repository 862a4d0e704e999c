"""One page that gives a patient's risk, offline."""
