"""A real PostgreSQL on loopback, with a new database for each test."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support import needs
from tests.support.waiting import free_port


class Postgres:
    def __init__(self):
        debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        self._control = debians[-1] if debians else needs.program("pg_ctl")
        # It refuses to run as root, and pytest's own folders are closed to others.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._folder, self._port = tempfile.mkdtemp(), free_port()
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--options=--auth=trust --username=test --encoding=UTF8 --no-sync")
        self.start()

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"
        self._run("start", f"--options={options}", f"--log={self._folder}/log")

    def stop(self):
        self._run("stop", "--mode=fast")

    def new_database(self):
        name, server = f"t{uuid.uuid4().hex}", f"postgresql://test:db-secret@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, *arguments):
        command = [self._control, f"--pgdata={self._folder}/data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )
