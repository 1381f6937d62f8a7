"""The service's routes and web pages."""
