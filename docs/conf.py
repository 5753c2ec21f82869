"""Sphinx builds the Markdown pages of this folder: `sphinx-build -W docs build/docs`."""

import gym_crack

project, release = "gym-crack", gym_crack.__version__
copyright = "The gym-crack contributors"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
exclude_patterns = ["results/jobs"]
html_theme = "furo"

myst_heading_anchors = 3
default_role = "code"  # Docstrings mark code with single backticks, as the pages do.
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"
