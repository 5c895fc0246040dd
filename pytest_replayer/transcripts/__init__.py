"""One model of a conversation, and one reader for each wire format."""
