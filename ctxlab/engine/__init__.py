"""What changes a chat: its state, compaction and when that runs, deriving it again, rewinding and forgetting."""
