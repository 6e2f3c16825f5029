"""What a version answers for an applicant, singly or in a batch. Nothing here is stored or sent."""
