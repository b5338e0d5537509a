"""From raw Arrow columns to small integer codes."""
