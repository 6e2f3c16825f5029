"""What every feature is built from. It knows none of them."""
