"""Real PostgreSQL, SeaweedFS and Temporal on loopback, for the cluster's tests and benchmark."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from tests.support.waiting import until

WANTED = bool(os.environ.get("COLLECTOR_TEST_CLUSTER"))


def free_ports(count):
    """Below the range from which outgoing connections take theirs, so they stay free."""
    ports = []
    while len(ports) < count:
        port = 15000 + secrets.randbelow(15000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports += [port] if port not in ports else []
    return ports


def program(name):
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian]))
    assert found, f"{name} is not installed: run `make test-cluster`"
    return found


class Servers(ExitStack):
    """With `durable`, PostgreSQL syncs its commits as it would in earnest."""

    def __init__(self, durable=False):
        super().__init__()
        self._durable, self._collections, self._running = durable, 0, {}
        self.password, self.access_key, self.secret_key = (secrets.token_hex(12) for _ in range(3))
        self.postgres_port, self.s3_port, self.temporal_port, *self._weed_ports = free_ports(10)

    def start(self):
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="cluster")))
        self.folder.chmod(0o755)
        self._start_seaweedfs()
        self._start_temporal()
        self._start_postgres()
        for name, is_ready in (("postgres", self._query), ("weed", self._upload), ("temporal", self._ask)):
            until(lambda name=name, is_ready=is_ready: self._answers(name, is_ready), f"{name} answers")
        return self

    def new_collection(self):
        """The environment for a collection of its own."""
        self._collections += 1
        name = f"collection{self._collections}"
        self._query(f"CREATE DATABASE {name}")
        return {
            "COLLECTOR_DATABASE_URL": self._database_url(name),
            "COLLECTOR_ARCHIVE_URL": f"s3://collector/{name}",
            "TEMPORAL_ADDRESS": f"127.0.0.1:{self.temporal_port}",
            **self._aws(),
        }

    def _aws(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.s3_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
        }

    def _database_url(self, name):
        return f"postgresql://collector:{self.password}@127.0.0.1:{self.postgres_port}/{name}"

    def _start_postgres(self):
        home = self.folder / "postgres"
        home.mkdir()
        (home / "password").write_text(self.password)
        user = {"user": "postgres"} if os.getuid() == 0 else {}  # it refuses to run as root
        if user:
            shutil.chown(home, "postgres")
        options = f"-D {home}/data -U collector -A scram-sha-256 --pwfile {home}/password -E UTF8 --no-sync"
        subprocess.run(
            [program("initdb"), *options.split()], check=True, capture_output=True, cwd=home, **user
        )
        options = f"-D {home}/data -h 127.0.0.1 -p {self.postgres_port} -k {home} -c fsync={self._durable}"
        self._run("postgres", options, signal.SIGQUIT, **user)

    def _start_seaweedfs(self):
        (self.folder / "weed").mkdir()
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        ports = zip([*names, "s3.port.grpc", "s3.port"], [*self._weed_ports, self.s3_port], strict=True)
        options = (
            f"server -dir={self.folder}/weed -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.port.iceberg=0 "
            "-master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=256 -volume.max=40 "
        )
        options += " ".join(f"-{name}={port}" for name, port in ports)
        self._run("weed", options, signal.SIGKILL, env=os.environ | self._aws())

    def _start_temporal(self):
        options = f"server start-dev --headless --ip 127.0.0.1 --port {self.temporal_port}"
        self._run("temporal", options, signal.SIGKILL)

    def _run(self, name, options, stop, **more):
        with (self.folder / f"{name}.log").open("wb") as log:
            command = [program(name), *options.split()]
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **more)
        self._running[name] = process
        self.callback(process.wait)
        self.callback(process.send_signal, stop)

    def _answers(self, name, is_ready):
        assert self._running[name].poll() is None, (self.folder / f"{name}.log").read_text()[-2000:]
        with suppress(Exception):
            is_ready()
            return True
        time.sleep(0.2)
        return False

    def _query(self, statement="SELECT 1"):
        import psycopg

        with psycopg.connect(self._database_url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _upload(self):
        """The first upload also makes the bucket."""
        from obstore.store import S3Store

        keys = {"access_key_id": self.access_key, "secret_access_key": self.secret_key}
        store = S3Store(
            "ready",
            endpoint=self._aws()["AWS_ENDPOINT_URL"],
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
            **keys,
        )
        store.put("ready", bytes(5000))

    def _ask(self):
        command = f"operator namespace describe -n default --address 127.0.0.1:{self.temporal_port}"
        subprocess.run([program("temporal"), *command.split()], check=True, capture_output=True)


def move_in(folder):
    """Make the cluster in the environment hold what this workspace does, at the revision that it has."""
    import sqlalchemy as sa
    from alembic import command, config

    from collector.workspace.sql.database import MIGRATIONS
    from collector.workspace.sql.postgres import Postgres
    from collector.workspace.warc import bucket

    tables, database = sa.MetaData(), Postgres(os.environ["COLLECTOR_DATABASE_URL"])
    local = sa.create_engine(f"sqlite:///{folder}/ledger.sqlite", poolclass=sa.NullPool)
    with local.connect() as source, closing(database), database.write() as transaction:
        sql = transaction.sql
        sql.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        settings = config.Config(attributes={"connection": sql})
        settings.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(settings, source.scalar(sa.text("SELECT version_num FROM alembic_version")))
        tables.reflect(sql)
        for table in tables.sorted_tables:
            sql.execute(table.delete())
            if rows := source.execute(table.select()).mappings().all():
                sql.execute(table.insert(), rows)
        sql.exec_driver_sql("SELECT setval('frontier_id_seq', max(id)) FROM frontier")
        mark = source.scalar(sa.text("SELECT id FROM collection"))
    files = bucket.BucketSideFiles(os.environ["COLLECTOR_ARCHIVE_URL"])
    files.write("collection-id", mark.encode())
    for file in Path(folder).glob("*/*"):
        name = file.relative_to(folder).as_posix()
        files.write(bucket._key(file.name) if name.startswith("warc/") else name, file.read_bytes())


class Crew(ExitStack):
    """`collector worker` processes."""

    def __init__(self, environment, folder):
        super().__init__()
        self.environment, self.folder, self._logs = environment, folder, {}

    @property
    def alive(self):
        return [worker for worker in self._logs if worker.poll() is None]

    @property
    def output(self):
        return "".join(log.read_text() for log in self._logs.values())

    def hire(self, python=(sys.executable, "-m", "collector")):
        log = self.folder / f"worker{len(self._logs)}.log"
        with log.open("wb") as file:
            command = [*python, "worker"]
            worker = subprocess.Popen(
                command, stdout=file, stderr=file, cwd=self.folder, env=os.environ | self.environment
            )
        self._logs[worker] = log
        self.callback(worker.wait)
        self.callback(worker.kill)

    def bring_to(self, count):
        for _ in range(count - len(self.alive)):
            self.hire()
        until(lambda: all("Joined" in self._logs[each].read_text() for each in self.alive), "workers join")
        assert len(self.alive) == count, self.output
        return self.alive
