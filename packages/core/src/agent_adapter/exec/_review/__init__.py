"""What a reviewer does to a call that waits, or is in doubt."""
