"""The files that stages hand to one another, and their formats."""
