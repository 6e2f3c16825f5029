"""What every learner takes: encoded rows, parameters, and ways to set rows aside."""
