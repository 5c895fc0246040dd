"""The loop from users' reports to cases, issues and a pull request."""
