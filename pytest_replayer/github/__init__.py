"""Reading reports from GitHub and filing issues there."""
