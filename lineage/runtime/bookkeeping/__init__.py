"""What the database remembers of earlier runs, and what follows from that."""
