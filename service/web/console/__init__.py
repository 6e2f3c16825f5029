"""The web console. Its pages call the same functions as the API, and add no logic of their own."""
