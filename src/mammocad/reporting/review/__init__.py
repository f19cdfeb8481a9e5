"""The page on which people look through exams: the worklist, and a study's errors."""
