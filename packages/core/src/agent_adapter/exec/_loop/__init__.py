"""The tool loop: a model, and the calls that it asks for."""
