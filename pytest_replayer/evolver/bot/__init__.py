"""The bot that a team reviews with: from a mention on GitHub to a change on the open pull request."""
