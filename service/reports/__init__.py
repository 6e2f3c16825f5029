"""What the reports share: how figures are written, findings, and the frame of a page that prints."""
