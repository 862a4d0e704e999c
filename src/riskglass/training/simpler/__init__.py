"""Models that fit on a page: an equation, a points score, and a regression fixed in advance."""
