"""Deciding what a run will do, and refusing before anything is touched."""
