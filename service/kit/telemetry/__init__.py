"""What a process says of itself: its log lines, its counters and its health."""
