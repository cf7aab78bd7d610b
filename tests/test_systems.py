"""How the program meets its system: signals, kills, permissions, memory, and the ways of Windows."""

import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath, PureWindowsPath
from unittest.mock import Mock

import duckdb
import pytest

from tests.sites import FIXTURES, program
from unjoin.engines.duckdb.connection import DuckdbConnection
from unjoin.errors import UnjoinError, import_extra
from unjoin.storage.scratch import Scratch, sweep
from unjoin.text import file_uri

files = pytest.mark.engines("sqlite", "duckdb", reason="about database files")
wal = pytest.mark.engines("sqlite", reason="about its write-ahead log")
UNJOIN = [sys.executable, "-m", "unjoin"]
PAUSING = """
import os, select, sys, unjoin.__main__
def pause(file):
    print("copied", flush=True)
    while not select.select([sys.stdin], [], [], 0.05)[0]:  # a signal just before one long wait would not end it
        pass
os.fsync = pause
unjoin.__main__.run()
"""


@pytest.fixture
def paused(site, monkeypatch):
    """Start `normalize` in a process that waits once it has written its copy. Its temporary folder is the site's."""
    site.load("garden")
    monkeypatch.setenv("TMPDIR", str(site.folder))
    monkeypatch.setattr("tempfile.tempdir", None)

    def start(*prefix):
        command = [*prefix, sys.executable, "-c", PAUSING, "normalize", site.target, "-o", site.folder / "new.db"]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert process.stdout.readline() == b"copied\n" and list(site.folder.glob(".unjoin-*/*/new.db"))
        return process

    return start


@files
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_copy_behind(site, paused, number):
    with paused("env", "--default-signal") as process:
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (128 + number, b"")
    assert list(site.folder.iterdir()) == [site.path]


@pytest.mark.engines("sqlite", reason="one engine shows it")
def test_under_nohup_a_hang_up_is_ignored(site, paused):
    with paused("nohup") as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(b"\n")
    assert process.returncode == 0


@files
def test_the_next_run_removes_what_a_kill_left_and_spares_a_live_run(site, paused, cli):
    with paused() as process:
        live = set(site.folder.iterdir())
        assert cli("normalize", site.target, "-o", site.folder / "other.db").status == 0
        (site.folder / "other.db").unlink()
        assert set(site.folder.iterdir()) == live
        process.kill()
    assert cli("inspect", site.target).status == 0
    assert list(site.folder.iterdir()) == [site.path]


def test_only_our_own_abandoned_folders_are_removed(tmp_path):
    leaving = (
        f"import os, pathlib, unjoin.storage.scratch as s; f = s.Scratch(pathlib.Path({str(tmp_path)!r})); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", leaving], check=True)
    [abandoned] = tmp_path.iterdir()
    kept = abandoned.rename(tmp_path / "kept")
    (tmp_path / ".unjoin-link").symlink_to(kept)
    (tmp_path / ".unjoin-notes").mkdir()
    (tmp_path / ".unjoin-notes" / "lock").write_text("a file of the user's")
    before = set(tmp_path.rglob("*"))
    with Scratch(tmp_path) as folder:
        sweep(tmp_path)
        assert folder.is_dir() and folder.parent.stat().st_mode & 0o777 == 0o700
    assert set(tmp_path.rglob("*")) == before
    kept.rename(abandoned)
    Scratch(tmp_path).close()
    assert not abandoned.exists()


def unprivileged(*command, **options):
    """Run a command to which permissions apply, even as root."""
    dropping = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    return subprocess.run([*dropping, *command], capture_output=True, text=True, check=False, **options)


@pytest.fixture
def read_only(site):
    """Copy the site's files, as they are, to a folder in which nothing can be written."""
    folder = site.folder / "archive"

    def copy(*suffixes):
        folder.mkdir()
        for suffix in suffixes:
            subprocess.run(["cp", f"{site.path}{suffix}", folder / f"old.db{suffix}"], check=True)  # keeps our locks
            (folder / f"old.db{suffix}").chmod(0o444)
        folder.chmod(0o555)
        return folder / "old.db"

    yield copy
    folder.chmod(0o755)


@wal
@pytest.mark.parametrize("suffixes", [[""], ["", "-wal"], ["", "-wal", "-shm"]])
def test_a_wal_database_in_a_read_only_folder(site, read_only, suffixes):
    with site.driver() as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a); INSERT INTO t VALUES (1), (2)")
        if "-wal" not in suffixes:
            writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        old = read_only(*suffixes)
    assert "t (2 rows)" in unprivileged(*UNJOIN, "inspect", old).stdout
    assert unprivileged(*UNJOIN, "verify", site.target, old).returncode == 0
    copy = site.folder / "copy.db"
    assert unprivileged(*UNJOIN, "normalize", old, "-o", copy).returncode == 0
    with site.connect() as db:
        assert db.verify(copy).identical


WRITTEN_MEANWHILE = """
import sqlite3, sys, pathlib, unjoin
path = pathlib.Path(sys.argv[1])
with unjoin.connect(path) as db:
    try:
        with db.engine.snapshot():
            path.parent.chmod(0o755), path.chmod(0o644)
            writer = sqlite3.connect(path)
            writer.executescript("INSERT INTO t VALUES (3)")
            writer.close()
    except unjoin.UnjoinError as error:
        print(error, db.inspect().tables[0].rows)
"""


@wal
def test_a_write_during_a_read_without_locks_is_noticed(site, read_only):
    site.run("PRAGMA journal_mode = WAL; CREATE TABLE t (a); INSERT INTO t VALUES (1), (2)")
    printed = unprivileged(sys.executable, "-c", WRITTEN_MEANWHILE, read_only("")).stdout
    assert "changed while it was read" in printed and printed.endswith(" 3\n")


@files
def test_only_a_handle_that_may_write_is_flushed_as_on_windows(site, cli, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: os.write(file, b""))
    site.load("garden")
    assert cli("normalize", site.target, "-o", site.folder / "new.db").status == 0


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b#.db"), "file:////server/share/a%20b%23.db"),
        (PureWindowsPath(r"C:\data\é?.db"), "file:///C:/data/%C3%A9%3F.db"),
        (PurePosixPath("/data/50%.db"), "file:///data/50%25.db"),
    ],
)
def test_a_path_becomes_a_uri_without_a_host(path, uri):
    assert file_uri(path) == uri


@pytest.mark.engines("sqlite", reason="one engine shows it")
def test_piped_output_is_utf8_whatever_the_code_page(site):
    site.create("Łódź", {"東京": "TEXT"})
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    shown, refused = (
        subprocess.run([*UNJOIN, "inspect", site.target, name], capture_output=True, env=environment, check=False)
        for name in ("Łódź", "Łodź")
    )
    assert "東京" in shown.stdout.decode() and "Łódź" in refused.stderr.decode()


def test_a_missing_extra_is_installed_by_its_packages_into_this_python():
    with pytest.raises(UnjoinError) as raised:
        import_extra("an_absent_module", "postgresql", "PostgreSQL")
    *command, package = shlex.split(str(raised.value).partition(": run ")[2])
    assert command == [sys.executable, "-m", "pip", "install"] and package.startswith("psycopg[binary]>=")


@pytest.mark.engines("duckdb", reason="it works in this process, within a limit of its own")
@pytest.mark.parametrize("command", [["audit"], ["check", "t", "body -> k"], ["discover", "t"]])
def test_duckdb_out_of_memory_is_one_line(site, cli, monkeypatch, command):
    site.run("CREATE TABLE t AS SELECT i % 5 AS k, repeat(md5(i::VARCHAR), 100) AS body FROM range(5000) r(i)")
    monkeypatch.setattr(DuckdbConnection, "_limit_memory", lambda _, driver: driver.execute("SET memory_limit = '2MB'"))
    assert cli(command[0], site.target, *command[1:]).refused("out of memory")
    assert cli("audit", site.target, "--memory-limit", "4GB").refused("set a higher --memory-limit")


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("can't start new thread"),
        ImportError("libarrow.so: failed to map segment from shared object"),
        duckdb.TransactionException("Failed to commit: Out of Memory Error: could not allocate block"),
    ],
)
def test_every_sign_of_a_lack_of_memory_is_one_line(cli, monkeypatch, error):
    monkeypatch.setattr(ThreadPoolExecutor, "submit", Mock(side_effect=error))
    assert cli("audit", FIXTURES / "shop.duckdb").refused("out of memory")


def test_a_fault_of_ours_does_not_exit_with_the_status_that_means_no():
    code = "import unjoin.__main__, unjoin.cli; unjoin.cli.main = lambda: 1 / 0; unjoin.__main__.run()"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert run.returncode == 2 and "ZeroDivisionError" in run.stderr
