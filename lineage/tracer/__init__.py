"""A cell back to its records, and a record forward. It needs a model and a connection, not a run.

Start at `trace_cell` or `trace_record`. Both split each query into operators (operators/), and
then walk them with one rule for each kind of operator: walk_back.py and walk_forward.py. The rules
for windows, in both directions, are in windows.py.
"""
