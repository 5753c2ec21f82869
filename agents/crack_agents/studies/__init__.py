"""The papers' figures and the ranking: declarations over one runner and one plotting style."""
