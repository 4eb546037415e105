"""Scripts as they run: each write becomes a step with a complete query.

`follow_exactly` reads the statements. `plan_steps` says which versions there are, and which of them
each statement sees. `define_steps` makes their tables, and `order_steps` orders them once linked.
"""
