"""Clinical definitions, units and indices."""
