"""What every kind of experiment shares: workers, the cache, the store and reproduction."""
