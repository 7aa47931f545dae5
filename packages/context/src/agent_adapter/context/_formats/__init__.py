"""The translations between native messages and ours."""
