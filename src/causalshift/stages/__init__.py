"""The DVC stages. Each reads its inputs, calls the core and writes its outputs."""
