"""The real ClickHouse engine, as chDB embeds it, behind as much of the HTTP interface as dbt's driver uses."""

from __future__ import annotations

import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import serving
from chdb.session import Session

FORMAT = re.compile(r"\sFORMAT (\w+)\s*$")

# The parameters that are about the request. Any other is a setting.
REQUEST_PARAMETERS = {"query", "database", "session_id", "query_id", "wait_end_of_query", "client_protocol_version"}

sessions: dict[str, Session] = {}
one_at_a_time = threading.Lock()


def answer(sql: str, parameters: dict[str, str]) -> bytes:
    name = parameters.get("session_id", "")
    if name not in sessions:
        sessions[name] = Session(os.path.abspath("clickhouse"))
    session = sessions[name]
    session.query(f"use `{parameters.get('database', 'default')}`")
    for setting in parameters.keys() - REQUEST_PARAMETERS:
        session.query(f"set {setting} = '{parameters[setting]}'")
    output = "TabSeparated"
    if found := FORMAT.search(sql):
        sql, output = sql[: found.start()], found.group(1)
    result = session.query(sql, output)
    return b"" if result is None else bytes(result.bytes())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        parameters = dict(parse_qsl(urlsplit(self.path).query))
        sql = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        try:
            with one_at_a_time:
                body = answer(parameters.get("query", "") + sql, parameters)
            self.send_response(200)
        except Exception as error:
            body = str(error).encode()
            self.send_response(500)
            self.send_header("X-ClickHouse-Exception-Code", "".join(re.findall(r"Code: (\d+)", str(error))[:1]))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_: object) -> None:
        pass


server = ThreadingHTTPServer((serving.HOST, 0), Handler)
serving.in_background(server.serve_forever)
serving.announce_and_wait(
    {"type": "clickhouse", "driver": "http", "host": serving.HOST, "port": server.server_port}, {}
)
