"""The self-contained page: its templates, and the data that fills them."""
