"""Where work runs, and where its results are kept. It knows only callables."""
