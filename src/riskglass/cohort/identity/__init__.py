"""Which rows belong to one patient, and which columns identify people."""
