"""A saved model on patients that it has not seen."""
