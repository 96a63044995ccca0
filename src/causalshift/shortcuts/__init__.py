"""SplitDetection a shortcut in source data, and cutting it."""
