"""What every task is built from. Nothing here knows either task."""
