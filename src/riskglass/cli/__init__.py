"""The command line: parse a request, call the API, render the answer."""
