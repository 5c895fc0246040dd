"""One structured question to a model."""
