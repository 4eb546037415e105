"""From some rows of a table back to the records that they are made of."""
