"""Serves each trial's tools over the Model Context Protocol (MCP)."""
