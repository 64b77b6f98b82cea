"""Holds a node up before each change to its tables' files, so that a test can look at them or fail the change."""

import socket
import subprocess
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.harness.cluster import Node

# Takes the call's kind and its path. Returns the errno to fail it with, or 0.
OnStep = Callable[[str, Path], int]


def compiled(folder: Path) -> Path:
    library = folder / "steps.so"
    subprocess.run(["cc", "-Wall", "-shared", "-fPIC", Path(__file__).with_suffix(".c"), "-o", library], check=True)
    return library


@contextmanager
def stepped(node: Node, library: Path, root: Path, on_step: OnStep) -> Iterator[None]:
    """Runs the node with the files under `root` watched, other than the keeper's. Kills it at the end."""
    name = f"rafthouse-steps-{uuid.uuid4()}"
    is_over = threading.Event()

    def serve(listener: socket.socket) -> None:
        with listener.accept()[0] as connection:
            try:
                while question := connection.recv(8192).decode():
                    call, path = question.split(" ", 1)
                    connection.send(bytes([on_step(call, Path(path))]))
            except ConnectionError:
                assert is_over.is_set()

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener, ThreadPoolExecutor(1) as pool:
        listener.bind(f"\0{name}")
        listener.listen()
        served = pool.submit(serve, listener)
        variables = {"STEPS_SOCKET": name, "STEPS_ROOT": f"{root}/", "STEPS_IGNORED": f"{node.data_dir}/keeper"}
        try:
            node.start(env={"LD_PRELOAD": str(library), **variables})
            node.wait_for()
            yield
        finally:
            is_over.set()
            node.kill()
            listener.shutdown(socket.SHUT_RDWR)
        served.result()
