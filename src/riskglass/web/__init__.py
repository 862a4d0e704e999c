"""The workbench and the prediction service."""
