"""What `--db` says about Spark: the server, the warehouse and the settings."""

import re
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from lineage.model import fault

DEFAULT_WAREHOUSE = "build/warehouse.spark"
LOCAL = "spark://local"
_FORMS = "write spark://local, spark://host:7077 or sc://host:15002, and then ?warehouse=FOLDER"
_PORTS = {"spark": 7077, "sc": 15002}
_PATIENCE_SECONDS = 10


class Address(NamedTuple):
    server: str
    """May hold a token."""
    warehouse: Path
    settings: Mapping[str, str]
    label: str


def parse_address(db: str) -> Address:
    """Raises LineageError."""
    server, _, query = db.partition("?")
    pairs = (part.partition("=") for part in query.split("&") if part)
    settings = {name: unquote(value) for name, _, value in pairs}
    folder = settings.pop("warehouse", DEFAULT_WAREHOUSE)
    shape = re.fullmatch(r"(spark://[\w.:,\[\]-]+)/?|(sc://[\w.:\[\]-]+)(?:/(?:;.*)?)?", server)
    if not shape or not folder or any(not name.startswith("spark.") for name in settings):
        raise fault("this is not an address of Spark", fix=_FORMS)
    if "://" in folder:
        fix = "give a folder that this machine and every executor have under one path"
        raise fault("the warehouse cannot be a URL", fix=fix)
    label = f"{shape[1] or shape[2]}?warehouse={folder}"
    return Address(shape[1] or server, Path(folder).expanduser(), settings, label)


def require_listening(server: str) -> None:
    """Raises LineageError at once, where Spark's own clients keep trying for minutes."""
    scheme, _, rest = server.partition("://")
    hosts = rest.partition("/")[0]
    reason: object = ""
    for host in hosts.split(","):
        try:
            place = urlsplit(f"//{host}")
            port = place.port or _PORTS[scheme]
            socket.create_connection((place.hostname, port), _PATIENCE_SECONDS).close()
            return
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
    raise fault(
        f"cannot reach {scheme}://{hosts}: {reason}",
        fix="check the address, and that Spark is running there",
    )
