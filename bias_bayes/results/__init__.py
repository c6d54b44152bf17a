"""What a fit says: its summaries, diagnostics and comparisons."""
