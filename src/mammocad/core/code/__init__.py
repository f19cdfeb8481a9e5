"""What the code means, as hashes for cache keys and DVC dependencies."""
