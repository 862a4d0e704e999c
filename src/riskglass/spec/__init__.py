"""The settings of a study, as study.toml holds them."""
