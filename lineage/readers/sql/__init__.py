"""SQL scripts, as people write them and as pg_dump does. Start with `read_scripts`.

`split_script` cuts a file into statements and blocks, which `procedural` walks. `dispatch` hands
each plain statement to the module of its name, which records it in the `Script`. `finish_tables`
then makes tables of that, and `finish_gaps` makes the gaps.
"""
