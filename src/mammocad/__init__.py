"""Reproducible, honestly measured mammography models. Research software, not a medical device."""
