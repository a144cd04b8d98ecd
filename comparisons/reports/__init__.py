"""Results, and how they are saved: tables, summary and report."""
