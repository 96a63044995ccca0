"""What unlabelled data from where a model is used says of it: which links hold, and how accurate it will be."""
