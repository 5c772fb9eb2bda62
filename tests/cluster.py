"""`run --executor` on a Dask scheduler and three workers, all on loopback. Usage: cluster.py

It needs the S3 server that .ci/with-s3 starts, and the sandbox of .ci/with-sandbox.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import unittest
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import PROGRAM, ProjectTest

# Notes who ran it. The first to make the folder `held` hangs until that is gone.
SCRIPT = """#!/bin/sh
echo $PPID $(cut -d' ' -f4 /proc/$PPID/stat) >> "$GATE/runs"
if mkdir "$GATE/held" 2>/dev/null; then
  echo $$ $PPID $(cut -d' ' -f4 /proc/$PPID/stat) > "$GATE/pids.new" && mv "$GATE/pids.new" "$GATE/pids"
  while [ -d "$GATE/held" ]; do sleep 0.1; done
fi
exec sed 's/a note/A NOTE/'
"""
LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)


def files_in(folder):
    return {it.relative_to(folder): it.read_bytes() for it in folder.rglob("*") if it.is_file()}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.asked.append(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", "content": '{"fine": true}'}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Relay(BaseHTTPRequestHandler):
    """Passes requests on to the S3 server, and calls `before_delete` ahead of each deletion."""

    def relay(self):
        if self.command in ("POST", "DELETE"):
            self.server.before_delete()
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        server = HTTPConnection(os.environ["S3_URL"].removeprefix("http://"))
        server.request(self.command, self.path, body, dict(self.headers))
        answer = server.getresponse()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.read())
        server.close()

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = relay


class ClusterTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.remote = f"s3://test/{self.folder.name}"
        self.variables = {
            "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "ORACLEBUILD_PYTHON": sys.executable,
            "AWS_ENDPOINT_URL": os.environ["S3_URL"],
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "not-a-secret",
        }

    def start(self, command, **options):
        options = {"cwd": self.folder, "env": self.variables, "text": True, **options}
        process = self.enterContext(subprocess.Popen(command, **options))
        self.addCleanup(process.kill)
        return process

    def serve(self, handler):
        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        return server

    def start_cluster(self, workers=3, protocol="tcp", **variables):
        def dask(name, *arguments):
            home = self.folder / name
            home.mkdir()
            log = self.enterContext((home / "log").open("w"))
            command = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                f"--protocol={protocol}",
                *LOOPBACK,
            ]
            own = self.variables | variables | {"DASK_TEMPORARY_DIRECTORY": str(home)}
            return self.start(command, cwd=home, env=own, stderr=log)

        found = self.folder / "scheduler.json"
        self.scheduler = dask("scheduler", "scheduler", "--port=0", f"--scheduler-file={found}")
        wait_for(lambda: found.exists() and found.read_text().endswith("}"))
        self.address = json.loads(found.read_text())["address"]
        arguments = ["worker", self.address, "--nthreads=1", "--no-nanny"]
        self.workers = {it.pid: it for it in (dask(f"w{n}", *arguments) for n in range(workers))}
        log = self.folder / "scheduler/log"
        wait_for(lambda: log.read_text().count("Register worker") == workers)

    def start_run(self, name, *arguments):
        """A run with a cache and outputs of its own, on the cluster unless it is `local`."""
        command = [PROGRAM, "run", "--json", f"--cache={name}/cache", f"--out={name}/out"]
        if name != "local":
            command += [f"--executor=dask:{self.address}", f"--remote={self.remote}"]
        return self.start([*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def finish(self, run, status=0):
        printed, said = run.communicate(timeout=600)
        self.assertEqual(run.returncode, status, said)
        return said if status else json.loads(printed)["nodes"]

    def assert_same_as_local(self, *arguments):
        self.finish(self.start_run("local", *arguments))
        local = files_in(self.folder / "local/out")
        self.assertTrue(local)
        self.assertEqual(files_in(self.folder / "spread/out"), local)

    def over_notes(self, rows, **nodes):
        notes = (json.dumps({"no": it, "txt": f"a note on {it}"}) for it in range(rows))
        (self.folder / "in.jsonl").write_text("\n".join(notes))
        nodes = {"notes": {"op": "read", "path": "in.jsonl", "key": "no"}, **nodes}
        nodes["all"] = {"op": "export", "over": list(nodes)[-1]}
        (self.folder / "pipeline.yaml").write_text(json.dumps({"nodes": nodes}))

    def shouting(self, rows):
        (self.folder / "shout").write_text(SCRIPT)
        (self.folder / "shout").chmod(0o755)
        shout = {"run": ["./shout"], "files": "shout", "env": {"GATE": str(self.folder)}}
        self.over_notes(rows, loud={"op": "command", "over": "notes", **shout})

    def hanging(self):
        """The script, the `oraclebuild worker` and the Dask worker that hang."""
        wait_for((self.folder / "pids").exists)
        return [int(it) for it in (self.folder / "pids").read_text().split()]

    def left_on_remote(self):
        sign = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "test:not-a-secret"]
        url = f"{os.environ['S3_URL']}/test?list-type=2&prefix={self.folder.name}"
        return subprocess.check_output(["curl", "-sf", "--noproxy", "*", *sign, url]).count(
            b"<Key>"
        )

    def test_a_worker_dies_and_the_bytes_are_those_of_a_local_build(self):
        self.shouting(6000)
        self.start_cluster()
        run = self.start_run("spread")
        script, task, worker = self.hanging()
        self.assertGreater(self.left_on_remote(), 0)
        self.workers[worker].kill()
        for pid in (task, script):
            os.kill(pid, signal.SIGKILL)
        shards = self.finish(run)["loud"]["shards"]

        runs = [it.split() for it in (self.folder / "runs").read_text().splitlines()]
        self.assertEqual({int(it[1]) for it in runs}, set(self.workers))
        self.assertGreater(len(runs), shards)
        self.assertEqual(self.left_on_remote(), 0)
        self.assert_same_as_local()
        self.assertEqual(self.finish(self.start_run("spread"))["loud"]["shards_run"], 0)

    def test_an_interrupted_run_keeps_its_shards_and_clears_the_remote(self):
        self.shouting(3000)
        self.start_cluster(workers=2)
        run = self.start_run("spread")
        script, _, _ = self.hanging()
        wait_for(lambda: (self.folder / "runs").read_text().count("\n") > 4)
        run.send_signal(signal.SIGINT)
        self.finish(run, 130)
        # The other worker may still be at a task, whose result it then deletes itself.
        wait_for(lambda: self.left_on_remote() == 0)
        os.kill(script, signal.SIGKILL)
        loud = self.finish(self.start_run("spread"))["loud"]
        self.assertIn(loud["shards_run"], range(1, loud["shards"]))
        self.assert_same_as_local()

    def test_a_worker_that_ends_after_the_run_leaves_nothing_on_the_remote(self):
        self.shouting(3)
        self.start_cluster(workers=1)
        run = self.start_run("spread")
        _, task, _ = self.hanging()
        run.send_signal(signal.SIGINT)
        self.finish(run, 130)
        (self.folder / "held").rmdir()
        wait_for(lambda: not os.path.exists(f"/proc/{task}"))
        self.assertEqual(self.left_on_remote(), 0)

    def test_a_worker_that_ends_while_the_run_clears_the_remote_leaves_nothing(self):
        self.shouting(3)
        self.start_cluster(workers=1)
        relay = self.serve(Relay)
        self.variables["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{relay.server_port}"
        run = self.start_run("spread")
        _, task, _ = self.hanging()
        listed, ended = threading.Event(), threading.Event()
        relay.before_delete = lambda: (listed.set(), ended.wait(120))
        run.send_signal(signal.SIGINT)
        wait_for(listed.is_set)
        before = self.left_on_remote()
        (self.folder / "held").rmdir()
        wait_for(lambda: not os.path.exists(f"/proc/{task}"))
        self.assertEqual(self.left_on_remote(), before + 1)
        ended.set()
        self.finish(run, 130)
        self.assertEqual(self.left_on_remote(), 0)

    def test_a_lost_scheduler_is_named(self):
        self.shouting(3)
        self.variables["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "2s"
        self.start_cluster(workers=1)
        run = self.start_run("spread")
        script, _, _ = self.hanging()
        self.addCleanup(os.kill, script, signal.SIGKILL)
        self.scheduler.kill()
        self.assertIn(f"cannot use the Dask scheduler at {self.address}", self.finish(run, 3))

    def test_patches_blame_and_parsing_of_a_repository_that_workers_clone(self):
        self.ok("init", "history")
        bundle = next(self.folder.rglob("*.bundle"))
        clone = ["git", "clone", bundle, self.folder / "source"]
        subprocess.run(clone, check=True, capture_output=True)
        arguments = ["release", "attribution", "functions", "security_commits"]
        arguments.append(f"--set=repo={(self.folder / 'source').as_uri()}")
        self.start_cluster()
        self.finish(self.start_run("spread", *arguments))
        self.assertTrue(list(self.folder.glob("w?/**/worker/repositories/*")))
        self.assert_same_as_local(*arguments)
        self.ok("--cache=spread/cache", "pin", "spread")
        self.ok("--cache=spread/cache", "verify", "--pin=spread")

    def test_witnesses(self):
        self.ok("init", "invariants")
        self.start_cluster(workers=2)
        self.finish(self.start_run("spread", "--allow-witnesses"))
        self.assertFalse((self.folder / "spread/cache/witness-logs").exists())
        self.assert_same_as_local("--allow-witnesses")
        self.assertTrue((self.folder / "local/cache/witness-logs").exists())

    def test_only_the_run_asks_a_model(self):
        (self.folder / "ask.j2").write_text("{{ copy.txt }}")
        schema = {"type": "object", "properties": {"fine": {"type": "boolean"}}}
        (self.folder / "fine.json").write_text(json.dumps(schema))
        ask = {"model": "openai:made-up", "prompt": "ask.j2", "schema": "fine.json"}
        copy = {"op": "command", "over": "notes", "run": ["cat"]}
        self.over_notes(20, copy=copy, asked={"op": "model", "over": "copy", **ask})
        # The workers start before there is a key or an endpoint.
        self.start_cluster(workers=1)
        server = self.serve(Model)
        server.asked = []
        url = f"http://127.0.0.1:{server.server_port}/v1"
        self.variables |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "not-a-secret"}
        nodes = self.finish(self.start_run("spread"))
        self.assertEqual((nodes["asked"]["requests"], len(server.asked)), (20, 20))

    def test_a_worker_with_another_program_is_refused(self):
        other = self.folder / "bin/cat"
        other.parent.mkdir()
        other.write_text("#!/bin/sh\nexec tail -n +1\n")
        other.chmod(0o755)
        self.over_notes(3, copy={"op": "command", "over": "notes", "run": ["cat"]})
        self.start_cluster(workers=1, PATH=f"{other.parent}:{self.variables['PATH']}")
        self.assertIn("its program is not the same", self.finish(self.start_run("spread"), 1))

    def test_tls(self):
        pem, prefix = str(self.folder / "cluster.pem"), "DASK_DISTRIBUTED__COMM__"
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster"]
        subprocess.run(
            ["openssl", *request, "-keyout", pem + ".key", "-out", pem],
            capture_output=True,
            check=True,
        )
        plain = self.variables | {f"{prefix}TIMEOUTS__CONNECT": "2s"}
        self.variables = plain | {
            f"{prefix}REQUIRE_ENCRYPTION": "True",
            f"{prefix}TLS__CA_FILE": pem,
        }
        for role in ("CLIENT", "SCHEDULER", "WORKER"):
            self.variables |= {
                f"{prefix}TLS__{role}__CERT": pem,
                f"{prefix}TLS__{role}__KEY": pem + ".key",
            }
        self.over_notes(3, copy={"op": "command", "over": "notes", "run": ["cat"]})
        self.start_cluster(workers=1, protocol="tls")
        self.assertTrue(self.address.startswith("tls://"))
        self.finish(self.start_run("spread"))
        self.assert_same_as_local()
        self.variables = plain
        self.assertIn("cannot use the Dask scheduler", self.finish(self.start_run("stranger"), 3))


if __name__ == "__main__":
    unittest.main(verbosity=2)
