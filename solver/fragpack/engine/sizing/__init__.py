"""The search for the cheapest machines to buy, as a placement problem."""
