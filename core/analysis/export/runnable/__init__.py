"""A model under its policy for other programs to run: as ONNX, PMML or SQL."""
