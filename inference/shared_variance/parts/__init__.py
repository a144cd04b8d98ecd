"""What surrounds Algorithm 5: its options, its guard for twin cues, and its belief as a part to build on."""
