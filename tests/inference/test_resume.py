"""Runs that are stopped, repeated, or spread over a cluster give the same trees."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import skyleaf
from skyleaf.errors import SkyleafError
from skyleaf.inference.tree_task import TreeTask
from tests import forms
from tests.scenes import Oracle, orchard, squares
from tests.support import cli, cli_process, write_raster


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A survey of 30 small tiles, and the table that it should give."""
    folder = tmp_path_factory.mktemp("job")
    skyleaf.Model.load(None, "crowns").with_card(tile_px=320, margin_px=32).write(folder)
    raster = forms.SAME_PIXELS["COG"](folder, orchard(1536, 1280)[0])
    cli("trees", raster, "--model", folder, "-o", folder / "out")
    return raster, folder, (folder / "out/trees.csv").read_bytes()


def tiles_done(out):
    for path in out.glob(".skyleaf/*.sqlite"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM tiles").fetchone()[0]
    return 0


def start_and_wait_for(tiles, out, *arguments):
    process = subprocess.Popen([sys.executable, "-m", "skyleaf", "trees", *map(str, arguments), "-o", out])
    while tiles_done(out) < tiles:
        assert process.poll() is None
        time.sleep(0.005)
    return process


def test_a_killed_run_leaves_the_earlier_result_and_goes_on(job, tmp_path):
    raster, model, expected = job
    cli("trees", write_raster(tmp_path / "small.tif", orchard(200, 200)[0]), "-o", out := tmp_path / "out")
    earlier = {path.name: path.read_bytes() for path in out.glob("*.*") if path.is_file()}
    process = start_and_wait_for(8, out, raster, "--model", model)
    process.kill()
    process.wait()
    assert {name: (out / name).read_bytes() for name in earlier} == earlier
    cli("trees", raster, "--model", model, "-o", out)
    assert json.loads((out / "summary.json").read_text())["tiles"]["resumed"] >= 8
    assert (out / "trees.csv").read_bytes() == expected
    assert [path.name for path in (out / ".skyleaf").iterdir() if path.name != "lock"] == []


@pytest.mark.parametrize("change", ["nothing", "pixels", "threshold", "model", "bands"])
def test_only_the_very_same_run_is_resumed(change, monkeypatch, tmp_path):
    raster = write_raster(tmp_path / "a.tif", squares(512, 256, [(20, 20, 50, 50)]))
    options = {"model": Oracle(monkeypatch), "compute": skyleaf.Compute(checkpoints=tmp_path / "work")}
    skyleaf.trees(raster, **options)
    if change == "pixels":
        write_raster(raster, squares(512, 256, [(20, 20, 60, 60)]))
    if change == "model":
        options["model"] = Oracle(monkeypatch)
        options["model"].weights = b"others"
    options |= {"threshold": {"threshold": 0.2}, "bands": {"bands": "3,2,1"}}.get(change, {})
    assert skyleaf.trees(raster, **options).summary["tiles"]["resumed"] == (2 if change == "nothing" else 0)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_a_full_disk_gives_one_line_and_leaves_the_earlier_result(job, tmp_path):
    import resource

    raster, model, expected = job
    cli("trees", raster, "--model", model, "-o", tmp_path)

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    run = cli_process("trees", raster, "--model", model, "--threshold", 0.2, "-o", tmp_path, preexec_fn=limit)
    assert run.returncode == 1
    assert "free some space" in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr
    assert (tmp_path / "trees.csv").read_bytes() == expected


def test_a_cluster_that_loses_a_worker_gives_the_same_trees(job, tmp_path):
    distributed = pytest.importorskip("distributed")
    raster, model, expected = job
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
        process = start_and_wait_for(
            3, tmp_path, raster, "--model", model, "--cluster", cluster.scheduler_address
        )
        os.kill(next(iter(cluster.workers.values())).pid, signal.SIGKILL)
        assert tiles_done(tmp_path) < 30
        assert process.wait(120) == 0
    assert (tmp_path / "trees.csv").read_bytes() == expected


def test_local_workers_give_the_same_trees(job, tmp_path):
    pytest.importorskip("distributed")
    raster, model, expected = job
    run = cli_process("trees", raster, "--model", model, "--workers", 1, "-o", tmp_path)
    assert run.returncode == 0, run.stderr
    assert (tmp_path / "trees.csv").read_bytes() == expected


def test_a_fault_in_a_tile_reaches_the_caller(monkeypatch, tmp_path):
    def fail(*_):
        raise SkyleafError("a.tif: is damaged")

    monkeypatch.setattr(TreeTask, "__call__", fail)
    with pytest.raises(SkyleafError, match="is damaged"):
        skyleaf.trees(write_raster(tmp_path / "a.tif", squares(900, 900, [])), model=Oracle(monkeypatch))


def serve(path):
    """Serve one file, in ranges, under any address that ends in its name."""
    content = path.read_bytes()

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.partition("?")[0].endswith("/form.tif"):
                return self.send_error(404)
            first, _, last = self.headers.get("Range", "=0-").partition("=")[2].partition("-")
            part = content[int(first) : int(last or len(content)) + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(part) - 1}/{len(content)}")
            self.send_header("Content-Length", len(part))
            self.end_headers()
            return self.wfile.write(part if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Ranges)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_cloud_optimised_geotiff_is_surveyed_from_a_server(scheme, job, tmp_path):
    raster, model, expected = job
    server = serve(raster)
    host = f"127.0.0.1:{server.server_port}"
    s3 = {
        "AWS_S3_ENDPOINT": host,
        "AWS_HTTPS": "NO",
        "AWS_VIRTUAL_HOSTING": "FALSE",
        "AWS_NO_SIGN_REQUEST": "YES",
    }
    address = f"http://{host}/form.tif?token=secret" if scheme == "http" else "s3://bucket/form.tif"
    run = cli_process(
        "trees", address, "--model", model, "-o", tmp_path, env={**os.environ, **s3, "no_proxy": "127.0.0.1"}
    )
    server.shutdown()
    assert run.returncode == 0, run.stderr
    assert (tmp_path / "trees.csv").read_bytes() == expected
    assert "secret" not in (tmp_path / "summary.json").read_text() + (tmp_path / "report.html").read_text()
