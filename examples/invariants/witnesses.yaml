# How the tests of the made-up sample history are run, under --allow-witnesses. See docs/how-to/witnesses.md.
repo: made-up-history
run: [python3, -m, unittest, "{tests}"]
