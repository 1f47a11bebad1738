"""A real, private PostgreSQL cluster in a temporary folder, reached only through a socket in that folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg


def binaries():
    """The folder of `initdb`, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Cluster:
    def __init__(self, folder, durable):
        self.folder, self._numbers = folder, count()
        self._options = f"-c listen_addresses='' -k {folder} -c fsync={'on' if durable else 'off'}"
        self._user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=ctxlab", "--encoding=UTF8", "--no-locale")

    def _run(self, program, *arguments, check=True):
        command = [binaries() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", self._options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate", check=False)

    def new_database(self):
        """The URL of an empty schema, which is far quicker to make and remove than a database."""
        url, name = f"postgresql://ctxlab@/postgres?host={self.folder}", f"chats{next(self._numbers)}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{url}&options=-csearch_path%3D{name}"


@contextmanager
def running_cluster(*, durable=False):
    with tempfile.TemporaryDirectory(prefix="ctxlab-pg-") as folder:
        cluster = Cluster(Path(folder), durable)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()
