"""`lineage schema`: a language's JSON Schema, for editors."""

import json
from importlib import import_module

import click

from lineage.cli.output import print_document


@click.command("schema")
@click.argument("language", type=click.Choice(["domain", "entities"]))
def command(language: str) -> None:
    """Print the JSON Schema of a model language.

    With it, an editor completes and checks the keys of a model.

    \b
    Example:
      lineage schema entities > entities.schema.json
    """
    schema = import_module(f"lineage.readers.{language}").json_schema()
    print_document(json.dumps(schema, indent=2) + "\n")
