"""What can be said of any model, through its interface."""
