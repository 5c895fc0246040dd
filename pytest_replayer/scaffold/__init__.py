"""Setting a project up and checking it: init, lint and doctor."""
