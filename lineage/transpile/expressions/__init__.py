"""Rewriting each expression of a typed tree, so that another engine gives PostgreSQL's value.

Start at rewriter.py, whose table says what rewrites each kind of node. A call goes to
function_calls.py, which applies its rule. A rule gives a template, and a `Writer`
(engine_writer.py) fills it with the engine's SQL.
"""
