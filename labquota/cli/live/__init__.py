"""The commands that watch and steer a live study."""
