"""What stands between the features and their clients: the gateway, the console, /v2 and the operator's routes."""
