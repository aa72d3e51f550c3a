"""AnnData: one chunked pass from its matrix to `Effects`, and rankings back into its slots."""
