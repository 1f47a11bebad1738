"""From a log and its memory to one prompt within the budget. Nothing here changes a chat."""
