"""Procedural code: blocks, variables, routines and triggers. Start with `follow_blocks`.

`block_grammar` parses every language to the same few `blocks`, guided by `languages`. They are
then walked as if they ran, and each plain statement in them is read like one of a script.
"""
