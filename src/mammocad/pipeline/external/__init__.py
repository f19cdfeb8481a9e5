"""Models on data from outside the study: measuring them there, and calibrating them to it."""
