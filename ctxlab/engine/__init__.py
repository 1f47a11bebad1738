"""What changes a chat: its state, compaction and when that runs, replaying under other settings, and forgetting."""
