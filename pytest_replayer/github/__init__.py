"""GitHub's API, and a throwaway clone."""
