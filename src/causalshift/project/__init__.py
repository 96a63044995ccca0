"""What is done to a project as a whole: init, repro, clean and export."""
