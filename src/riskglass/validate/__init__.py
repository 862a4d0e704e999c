"""How well a procedure or a model works on patients that it has not seen."""
