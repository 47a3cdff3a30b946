"""What one browser tab holds: its settings, data, runs and jobs."""
