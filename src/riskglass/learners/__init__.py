"""One adapter per outside library. Each trains with it and returns plain data."""
