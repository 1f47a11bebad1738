"""Other libraries' context managers as strategies. They need the `peers` extra, and load when they are named."""
