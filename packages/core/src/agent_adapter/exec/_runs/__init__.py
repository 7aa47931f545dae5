"""What the calls of a run share, in this process and in the state store."""
