"""The Lab API: what an agent may ask of its trial."""
