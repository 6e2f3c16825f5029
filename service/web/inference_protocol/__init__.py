"""The Open Inference Protocol (`/v2`) over HTTP, with its binary tensor extension. It decides as /predict does."""
