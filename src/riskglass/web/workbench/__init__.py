"""The main job in a browser: upload, check, fit, read, score and compare."""
