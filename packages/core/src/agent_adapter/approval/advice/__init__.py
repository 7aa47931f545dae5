"""What earlier decisions can tell a reviewer. Nothing here decides a request."""
