"""What serves the reference of any model: choosing and checking a sampler, summaries and diagnostics."""
