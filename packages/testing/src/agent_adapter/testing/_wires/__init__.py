"""The providers' HTTP formats, one per module."""
