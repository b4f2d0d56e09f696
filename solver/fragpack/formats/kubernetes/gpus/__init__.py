"""Cards, shares of cards, and who holds them, under each way of handing GPUs out."""
