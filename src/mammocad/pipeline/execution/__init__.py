"""Running stages under DVC, so that no result is stale and no user's file is lost."""
