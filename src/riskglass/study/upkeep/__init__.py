"""A model in use: watching it, retraining it and keeping its versions."""
