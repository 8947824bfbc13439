"""A PostgreSQL server of the tests' own: on loopback, with a random password, in a temporary folder."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

#: Debian keeps the server's programs off the PATH.
PG_CTL = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def own_server():
    """Yields a connection."""
    import pg8000.dbapi

    assert PG_CTL, "PostgreSQL is not installed."
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # The server refuses to run as root.
    password, port = secrets.token_hex(16), _free_port()
    with tempfile.TemporaryDirectory() as folder:

        def pg_ctl(*arguments):
            command = [PG_CTL, "--silent", "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        pg_ctl("init", "-o", "-U tests --pwfile password --auth scram-sha-256 --encoding UTF8 --no-locale --no-sync")
        with Path(folder, "data", "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\n")
        pg_ctl("start", "--wait", "--log", "log")
        try:
            connection = pg8000.dbapi.connect("tests", "127.0.0.1", "postgres", port, password)
            connection.autocommit = True
            with closing(connection):
                yield connection
        finally:
            pg_ctl("stop", "--wait", "--mode", "fast")
