"""Teaching one small SWIPENET what an ensemble has learnt."""
