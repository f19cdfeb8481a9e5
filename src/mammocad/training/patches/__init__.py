"""Where patches lie, how they are labelled, and how they are cut."""
