"""What the terminal and the page both say: each sentence and table, made once."""
