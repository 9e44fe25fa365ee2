"""The real Trino, with one Iceberg catalog in the working folder. The argument is the conda environment that has it."""

from __future__ import annotations

import socket
import subprocess
import sys
from pathlib import Path

import serving

environment = Path(sys.argv[1])
trino = environment / "opt/trino-server"
folder = Path.cwd()

with socket.create_server((serving.HOST, 0)) as probe:
    port = probe.getsockname()[1]

FILES = {
    "etc/config.properties": f"""
        node.environment=test
        node.bind-ip={serving.HOST}
        node.internal-address={serving.HOST}
        http-server.http.port={port}
        http-server.log.enabled=false
        discovery.uri=http://{serving.HOST}:{port}
        web-ui.enabled=false
        task.concurrency=1
    """,
    "etc/catalog/shop.properties": f"""
        connector.name=iceberg
        iceberg.catalog.type=testing_file_metastore
        hive.metastore.catalog.dir=file://{folder}/lake
    """,
}
for name, text in FILES.items():
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
# Loading the other connectors takes most of a minute.
Path("plugin").mkdir()
Path("plugin/iceberg").symlink_to(trino / "plugin/iceberg")

java = subprocess.Popen(
    [
        environment / "bin/java",
        "-Xmx2G",
        "-XX:TieredStopAtLevel=1",
        "-Djdk.attach.allowAttachSelf=true",
        "-Dconfig=etc/config.properties",
        "-cp",
        f"{trino}/lib/*",
        "io.trino.server.TrinoServer",
    ],
    stdin=subprocess.DEVNULL,
    stdout=subprocess.PIPE,
    stderr=subprocess.STDOUT,
    text=True,
)
assert java.stdout
log = []
for line in java.stdout:
    log.append(line)
    if "SERVER STARTED" in line:
        break
else:
    sys.exit("Trino did not start:\n" + "".join(log[-60:]))
serving.in_background(java.stdout.read)

serving.announce_and_wait(
    {"type": "trino", "method": "none", "user": "tester", "host": serving.HOST, "port": port, "database": "shop"},
    {},
    stop=java.kill,
)
