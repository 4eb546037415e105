"""From a model to the statements that build it.

Start with `statements`, which creates and fills one table. `checks` lists what its rows must pass,
and `rule_statements` fills a table whose rows are judged by rules. The `*_queries` build the trees.
"""
