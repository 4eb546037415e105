"""The data dictionary: its pages, diagrams and search data, and the MkDocs plugin."""
