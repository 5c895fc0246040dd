"""Which failures are one problem."""
