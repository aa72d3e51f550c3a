"""Small studies drawn from real ones, on which mixrank and its peers are scored."""
