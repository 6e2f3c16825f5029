"""The Open Inference Protocol over HTTP, with the binary tensor extension, on top of the one scoring function."""
