"""`lineage schema`: a language's JSON Schema, for editors."""

import json
from importlib import import_module

import click


@click.command("schema")
@click.argument("language", type=click.Choice(["domain", "entities"]))
def command(language: str) -> None:
    """Print the JSON Schema of a model language, with which an editor completes and checks keys.

    \b
    Example:
      lineage schema entities > entities.schema.json
    """
    click.echo(json.dumps(import_module(f"lineage.readers.{language}").json_schema(), indent=2))
