"""From a user's files to checked, split and packed examples."""
