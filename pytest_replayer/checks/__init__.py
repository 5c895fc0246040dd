"""The kinds of line that can stand below a checkbox. A new kind is a file here and a line in `registry`."""
