"""Whether two functions share code, and whether a fit and an evaluation share rows."""
