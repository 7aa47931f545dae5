"""One call: `path` shows it from top to bottom, and each stage has a file of its own."""
