"""Pictures of the two tasks, for `render`. They load matplotlib."""
