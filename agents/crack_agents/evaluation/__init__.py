"""Scoring policies, and reporting the scores."""
