"""Stands in for Spark with Delta: Sail, a separate engine that speaks Spark Connect."""

import os
import uuid

import serving
from pysail.spark import SparkConnectServer

server = SparkConnectServer(serving.HOST, 0)
server.start(background=True)
_, port = server.listening_address

serving.announce_and_wait(
    {
        "type": "spark",
        "method": "session",
        "host": "unused",
        "server_side_parameters": {"spark.sql.warehouse.dir": os.path.abspath("spark-warehouse")},
    },
    # The catalog belongs to the session, so every process must join the same one.
    {"SPARK_REMOTE": f"sc://{serving.HOST}:{port}/;session_id={uuid.uuid4()}"},
)
