"""Further analyses that a study.toml can ask for. Each adds a section to the report."""
