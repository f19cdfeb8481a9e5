"""Each stage timed beside a plain implementation of it, in the same run."""
