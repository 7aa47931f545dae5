"""The hooks that ship with the product."""
