"""From a conversation that went wrong to a case and issues."""
