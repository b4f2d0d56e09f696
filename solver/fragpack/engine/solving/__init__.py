"""The methods, the portfolio of `auto`, and `solve` itself."""
