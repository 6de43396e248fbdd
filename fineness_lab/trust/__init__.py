"""A run's level, the attempts that it is one of, and its promotion."""
