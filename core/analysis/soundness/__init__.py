"""What a model rewards, checked exactly for every possible applicant, however the model was made."""
