"""`client.py SOCKET ARGUMENT…` stands for `dbt ARGUMENT…`, and has server.py do the work."""

import json
import os
import socket
import sys

server = socket.socket(socket.AF_UNIX)
server.connect(sys.argv[1])
socket.send_fds(server, [b"."], [0, 1, 2])
call = {"arguments": sys.argv[2:], "folder": os.getcwd(), "environment": dict(os.environ)}
server.sendall(json.dumps(call).encode() + b"\n")
status = server.recv(1)
sys.exit(status[0] if status else 1)
