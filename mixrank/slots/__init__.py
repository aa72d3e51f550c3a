"""Rankings in the slots of an AnnData."""
