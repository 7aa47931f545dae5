"""OAuth and OpenID Connect: callers sign in here, and this server signs in upstream."""
