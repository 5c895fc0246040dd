"""The kind `mcp`. Only `real_server.py` imports the SDK, which takes a second. A replay never loads it."""
