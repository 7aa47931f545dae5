"""Several calls at once: batches and plans."""
