"""From R objects, through rpy2 or the R package."""
