"""A file for each section of the page: a function from `Results` to panels, which yields none if its part is absent."""
