"""The analyses of the SWIPENET paper, for one run beside any others."""
