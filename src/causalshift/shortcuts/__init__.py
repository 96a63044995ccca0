"""Finding a shortcut in source data, and cutting it."""
