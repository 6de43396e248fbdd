"""Generated mutants: small changes to the source, and which of them a check notices."""
