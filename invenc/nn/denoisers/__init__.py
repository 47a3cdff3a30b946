"""Networks that remove white noise of a given level. Each can serve as a prior."""
