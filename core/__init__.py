"""Everything that SWIPENET Studio computes and stores. Nothing here knows Qt."""
