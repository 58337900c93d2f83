#!/usr/bin/env python3
"""Runs Apache HBase on loopback, for tests and for trying bennu. Needs Java 17 and Maven.

    cluster.py up FOLDER            starts a cluster in a new or empty folder, and prints its URL
    cluster.py kill FOLDER NODE     ends one process with SIGKILL
    cluster.py start FOLDER NODE    starts it again, without waiting for it
    cluster.py down FOLDER          ends them all, and leaves the folder with their logs

The nodes are zookeeper, master, region-1 and region-2. Writes survive a kill, but not a power cut.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

POM = Path(__file__).resolve().with_name("pom.xml")
JARS = POM.parents[2] / "target" / "hbase" / "jars"
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
START_SECONDS = 180

# The heap, and the main class within org.apache.hadoop.hbase.
NODES = {
    "zookeeper": ("128m", "zookeeper.HQuorumPeer"),
    "master": ("768m", "master.HMaster"),
    "region-1": ("1536m", "regionserver.HRegionServer"),
    "region-2": ("1536m", "regionserver.HRegionServer"),
}

# HBase reaches into these parts of the JDK, which Java 17 closes.
JDK_INTERNALS = [
    "java.base/java.io",
    "java.base/java.lang",
    "java.base/java.lang.reflect",
    "java.base/java.nio",
    "java.base/java.util",
    "java.base/java.util.concurrent",
    "java.base/jdk.internal.misc",
    "java.base/jdk.internal.ref",
    "java.base/sun.net.dns",
    "java.base/sun.net.util",
    "java.base/sun.nio.ch",
    "java.security.jgss/sun.security.krb5",
]


def fetch_jars() -> None:
    fetched = JARS / "fetched-for.xml"
    if fetched.exists() and fetched.read_bytes() == POM.read_bytes():
        return
    shutil.rmtree(JARS, ignore_errors=True)
    options = ["--batch-mode", "--quiet", "-DincludeScope=runtime", f"-DoutputDirectory={JARS}"]
    subprocess.run(["mvn", "--file", POM, *options, COPY_JARS], stdout=sys.stderr, check=True)
    shutil.copyfile(POM, fetched)


def choose_ports() -> dict[str, int]:
    """They are all bound at once, so that they differ."""
    with ExitStack() as bound:
        sockets = {node: bound.enter_context(socket.socket()) for node in NODES}
        for each in sockets.values():
            each.bind(("127.0.0.1", 0))
        return {node: each.getsockname()[1] for node, each in sockets.items()}


def settings(folder: Path, ports: dict[str, int], node: str) -> dict[str, object]:
    chosen: dict[str, object] = {
        "hbase.cluster.distributed": "true",
        "hbase.rootdir": (folder / "files").as_uri(),
        "hbase.tmp.dir": folder / node / "tmp",
        "hadoop.tmp.dir": folder / node / "tmp",
        # With these three, the log reaches the operating system before a write is acknowledged.
        "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
        "hbase.unsafe.stream.capability.enforce": "false",
        "hbase.wal.provider": "filesystem",
        # This is how long a killed server goes unnoticed.
        "zookeeper.session.timeout": 10_000,
        "hbase.zookeeper.quorum": "127.0.0.1",
        "hbase.master.wait.on.regionservers.mintostart": 2,
        "hbase.master.wait.on.regionservers.maxtostart": 2,
        "hbase.master.hostname": "localhost",
        "hbase.unsafe.regionserver.hostname": "localhost",
        "hbase.master.port": ports["master"],
        "hbase.regionserver.port": ports[node if node.startswith("region") else "region-1"],
    }
    for role in ("master", "regionserver"):
        chosen |= {f"hbase.{role}.ipc.address": "127.0.0.1", f"hbase.{role}.info.port": -1}
    zookeeper = {
        "admin.enableServer": "false",
        "clientPort": ports["zookeeper"],
        "clientPortAddress": "127.0.0.1",
        "dataDir": folder / "zookeeper" / "data",
        "forceSync": "no",
        "maxClientCnxns": 0,
        "tickTime": 1000,
    }
    return chosen | {f"hbase.zookeeper.property.{name}": it for name, it in zookeeper.items()}


def configure(folder: Path, ports: dict[str, int], node: str) -> None:
    home = folder / node
    home.mkdir()
    site = ElementTree.Element("configuration")
    for name, value in settings(folder, ports, node).items():
        entry = ElementTree.SubElement(site, "property")
        ElementTree.SubElement(entry, "name").text = name
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.ElementTree(site).write(home / "hbase-site.xml")
    logging = {
        "rootLogger": "INFO, console",
        "appender.console": "org.apache.log4j.ConsoleAppender",
        "appender.console.layout": "org.apache.log4j.PatternLayout",
        "appender.console.layout.ConversionPattern": "%d{ABSOLUTE} %-5p [%c{1}] %m%n",
    }
    lines = (f"log4j.{name}={value}\n" for name, value in logging.items())
    (home / "log4j.properties").write_text("".join(lines))


def process_of(home: Path) -> int | None:
    """The node's process, unless it has ended. Its id may since have gone to another program."""
    if not (home / "pid").exists():
        return None
    pid = (home / "pid").read_text()
    listed = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True)
    return int(pid) if f"{home}{os.pathsep}" in listed.stdout else None


def start(folder: Path, node: str) -> None:
    home = folder / node
    if process_of(home):
        return
    heap, main_class = NODES[node]
    command = [
        "java",
        "-classpath",
        f"{home}{os.pathsep}{JARS}/*",
        f"-Xmx{heap}",
        # Tests are short, and the optimising compiler would take much of their processor time.
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Djava.net.preferIPv4Stack=true",
        "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
        *(f"--add-opens={package}=ALL-UNNAMED" for package in JDK_INTERNALS),
        f"org.apache.hadoop.hbase.{main_class}",
        *([] if node == "zookeeper" else ["start"]),
    ]
    with (home / "log").open("ab") as log:
        process = subprocess.Popen(
            command,
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (home / "pid").write_text(str(process.pid))


def kill(folder: Path, node: str) -> None:
    if pid := process_of(folder / node):
        os.kill(pid, signal.SIGKILL)
        while process_of(folder / node):
            time.sleep(0.05)


def down(folder: Path) -> None:
    for node in NODES:
        kill(folder, node)


def await_master(folder: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while b"Master has completed initialization" not in (folder / "master" / "log").read_bytes():
        time.sleep(0.5)
        ended = [node for node in NODES if not process_of(folder / node)]
        if ended or time.monotonic() > deadline:
            log = folder / (ended[0] if ended else "master") / "log"
            last_lines = log.read_text(errors="replace").splitlines()[-30:]
            sys.exit("\n".join([f"HBase did not start. The end of {log}:", *last_lines]))


def up(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        sys.exit(f"{folder} is not empty")
    fetch_jars()
    ports = choose_ports()
    try:
        for node in NODES:
            configure(folder, ports, node)
            start(folder, node)
        await_master(folder)
    except BaseException:
        down(folder)
        raise
    print(f"hbase://127.0.0.1:{ports['master']}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["up", place]:
            up(Path(place).resolve())
        case ["down", place]:
            down(Path(place).resolve())
        case ["kill", place, name] if name in NODES:
            kill(Path(place).resolve(), name)
        case ["start", place, name] if name in NODES:
            start(Path(place).resolve(), name)
        case _:
            sys.exit(__doc__)
