"""The command line and the application factory: the only place that knows every feature."""
