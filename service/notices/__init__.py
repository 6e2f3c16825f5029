"""The statement of reasons that a refused applicant is sent."""
