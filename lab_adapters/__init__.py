"""The Lab interface, its adapters, and the bundled measured data."""
