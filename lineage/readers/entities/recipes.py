"""The catalog: what it says of fields, the recipes that compute them, and the date dimension."""

from collections.abc import Mapping

from sqlglot import exp

from lineage.model import Column, Layer, Location, Table, did_you_mean
from lineage.model.datatype import TEXT
from lineage.model.error_classes import GuardrailError, ResolutionError, SpecParseError
from lineage.readers.entities import field_types
from lineage.readers.entities.chains import Chain, check_size, read_chain
from lineage.readers.entities.quality_mart import by_grain
from lineage.readers.entities.specs import EntitySpec, Specs
from lineage.readers.entities.transforms import Step
from lineage.readers.entities.user_expressions import Row, converted, read_expression, type_in
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql import trees
from lineage.sql.parse.parser import sql


def read_recipe(spec: EntitySpec, name: str, mapped: Entries, specs: Specs) -> Chain:
    """Raises LineageError."""
    recipe, paths = _chosen(spec, name, mapped, specs), mapped["from"]
    if set(paths) != set(recipe["requires"]) or not ("expr" in recipe or len(paths) == 1):
        wanted = ", ".join(recipe["requires"])
        message = f"the recipe {recipe['id']} reads {wanted}, and this gives {', '.join(paths)}"
        fix = 'give "from" a path for each, and no other; a recipe of several needs an "expr"'
        raise ResolutionError.of(message, mapped.at, fix)
    if "expr" not in recipe:
        return read_chain(next(iter(paths.values())), [], spec.types[name], mapped.at)
    known = {own: specs.canonical[own] for own in paths if own in specs.canonical}
    require_grain(f"the recipe of {spec.name}.{name}", known, spec.name, mapped.at)
    written = {own: one["type"] for own, one in known.items()} | recipe.get("types", {})
    types = {own: field_types.read_type(written[own]) if own in written else TEXT for own in paths}
    operands = {own.lower(): read_chain(paths[own], [], types[own], mapped.at) for own in paths}
    row = Row(recipe.at, {own.lower(): datatype for own, datatype in types.items()})
    tree = read_expression(recipe["expr"], row, is_exact=True)
    for operator in tree.find_all(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg):
        if any(type_in(side, row) == TEXT for side in operator.iter_expressions()):
            message, fix = "this recipe does arithmetic on text", 'give each name under "types"'
            raise ResolutionError.of(message, recipe["expr"].at, fix)
    require_alike(tree, {own.lower(): known.get(own, {}) for own in paths}, recipe["expr"].at)
    value, failure = converted(tree, row, spec.types[name])
    values = {own: chain.value for own, chain in operands.items()}
    failures = [chain.failure for chain in operands.values() if chain.failure]
    failures += [trees.substitute(failure, values)] if failure else []
    value = trees.substitute(value, values)
    check_size(value, mapped.at)
    path = Word.placed(", ".join(f"{own}: {path}" for own, path in paths.items()), mapped.at)
    step = Step(Word.placed(f"recipe {recipe['id']}: {recipe['expr']}", mapped.at), ())
    return Chain(path, (step,), value, trees.any_of(failures) if failures else None, False)


def _chosen(spec: EntitySpec, name: str, mapped: Entries, specs: Specs) -> Entries:
    wanted = mapped["recipe"]
    if "canonical" not in spec.fields[name]:
        message = f'{spec.name}.{name} has no "canonical", and so no recipes'
        raise ResolutionError.of(message, wanted.at, "name the catalog's field that it stands for")
    canonical = specs.find("canonical field", spec.fields[name]["canonical"], specs.canonical)
    recipes: dict[str, Entries] = {one["id"]: one for one in canonical.get("recipes", ())}
    if wanted not in recipes:
        fix = did_you_mean(wanted, recipes, f"add it to the catalog, at {canonical.at}")
        raise ResolutionError.of(f'{name} has no recipe "{wanted}"', wanted.at, fix)
    return recipes[wanted]


def require_grain(what: str, operands: Mapping[str, Entries], grain: str, at: Location) -> None:
    for name, home in ((name, one["entity"]) for name, one in operands.items()):
        if home != grain:
            raise GuardrailError.of(
                f"{what} reads {name}, which has one value for each {home}, at the grain of "
                f"{grain}: a sum would count it once for each row of {grain}",
                at,
                f"measure {name} on {home}, or share it out among the rows of {grain} first",
            )


def require_alike(tree: exp.Expr, operands: Mapping[str, Mapping[str, str]], at: Location) -> None:
    """No arithmetic mixes currencies, and no sum or difference mixes units or bases of tax."""

    def stated(node: exp.Expr, key: str) -> dict[str, str]:
        names = (one.name for one in node.find_all(exp.Column) if one.name in operands)
        return {name: operands[name].get(key, "unknown") for name in names}

    def refuse(what: str, values: Mapping[str, str], fix: str) -> Exception:
        listed = ", ".join(f"{name} ({value})" for name, value in values.items())
        return GuardrailError.of(f"this expression mixes {what}: {listed}", at, fix)

    for node in tree.find_all(exp.Add, exp.Sub, exp.Mul, exp.Div):
        is_sum = isinstance(node, (exp.Add, exp.Sub))
        for key, what, fix in _UNMIXED[: 1 + is_sum]:
            left, right = (
                {*stated(x, key).values()} - {"unknown"} for x in node.iter_expressions()
            )
            if len(left) == len(right) == 1 and left != right:
                raise refuse(what, stated(node, key), fix)
        units = stated(node, "unit")
        bases = {n: basis for n, basis in stated(node, "tax_basis").items() if units[n] != "count"}
        if (
            is_sum
            and "currency" in units.values()
            and {*bases.values()} not in ({"net"}, {"gross"})
        ):
            fix = 'give them one "tax_basis" in the catalog, net or gross'
            raise refuse("bases of tax", bases, fix)


_UNMIXED = (
    ("currency", "currencies", "first map one to a field of the other's currency, with convert"),
    ("unit", "units", "add only amounts to amounts, and counts to counts"),
)


def date_dimension(given: Entries) -> Table:
    first, last = given["start_year"], given["end_year"]
    if last < first:
        raise SpecParseError.of('"start_year" is after "end_year"', given.at, "swap them")
    start, end = (sql("CAST(x AS date)", x=x) for x in (f"{first:04}-01-01", f"{last:04}-12-31"))
    numbers = trees.call("generate_series", trees.literal(0), sql("b - a", a=start, b=end))
    alias = exp.TableAlias(this=trees.identifier("days"), columns=[trees.identifier("n")])
    values = by_grain("date", sql("start + n", start=start))
    return Table(
        "gold",
        str(given.get("name", "dim_date")),
        given.at,
        columns=tuple(
            Column(name, given.at, description=f"The start of the {name.removeprefix('date_')}.")
            for name in values
        ),
        query=trees.select(values, exp.Table(this=numbers, alias=alias)),
        grain_columns=("date_day",),
        layer=Layer.GOLD,
        description=f"The days of {first} to {last}.",
        grain="one row per day",
    )
