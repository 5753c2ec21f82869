"""The tasks of this package."""
