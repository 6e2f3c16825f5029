"""Group figures, proxies, drift and less discriminatory trees."""
