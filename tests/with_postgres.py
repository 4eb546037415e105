"""Run a command with the URL of a throwaway PostgreSQL database as its last argument."""

import subprocess
import sys

from tests.support import postgres_server

if __name__ == "__main__":
    with postgres_server() as port:
        status = subprocess.call(
            [*sys.argv[1:], f"postgresql://postgres@127.0.0.1:{port}/postgres"]
        )
    sys.exit(status)
