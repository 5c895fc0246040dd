"""One module per command or group. Each exposes `app` and imports its work only when called."""
