"""Text itself: words, token counts, embeddings and the structure of a message."""
