"""One folder for each kind of experiment. None imports another."""
