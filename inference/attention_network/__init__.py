"""Kruschke's attention network: its local and global learners, and its samplers."""
