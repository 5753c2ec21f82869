"""Training agents and victims into folders that resume."""
