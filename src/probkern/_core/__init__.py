"""What every area shares: array intake, tiles, threads and the estimator base."""
