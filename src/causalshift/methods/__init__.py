"""From a method to its plans and fits, and the choice among them."""
