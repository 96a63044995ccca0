"""Independent factors of any table of numbers, and the evidence that one is a shortcut. No network is trained."""
