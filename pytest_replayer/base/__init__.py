"""What every floor stands on: errors, files, HTTP, programs, masking and text."""
