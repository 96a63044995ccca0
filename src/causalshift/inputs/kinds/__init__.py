"""Input kinds. Each is one file, and a line in `registry`. None loads torch until it is used with a network."""
