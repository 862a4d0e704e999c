"""Results in, one document out, drawn as a web page and as a Word file."""
