"""The thesis's experiments as recipes, sweeps over settings, and their results."""
