"""Guards: hooks that inspect content, and block it, rewrite it or have it approved."""
