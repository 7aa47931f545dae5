"""The earlier calls that conditions read, in the state store."""
