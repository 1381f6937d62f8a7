"""Forecasts of a study from its record alone, with no table of values and no agent."""
