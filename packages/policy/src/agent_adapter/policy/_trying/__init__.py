"""Trying a policy before it is turned on: on cases, on one call, and on recorded runs."""
