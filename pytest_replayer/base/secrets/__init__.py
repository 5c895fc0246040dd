"""Finding secrets in text, by the names and layouts around them. `base/masking.py` hides what is found."""
