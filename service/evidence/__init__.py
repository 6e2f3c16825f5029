"""What the training rows say of each feature of a version."""
