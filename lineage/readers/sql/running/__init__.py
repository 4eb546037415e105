"""Scripts as they run: each write becomes a step with a complete query.

`follow_exactly` reads the statements, `plan_steps` says which versions there are and which of them
each statement sees, `step_queries` defines them, and `order_steps` orders them once all are linked.
"""
