"""From one record forward to the rows that it is behind."""
