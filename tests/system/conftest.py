"""Real servers on loopback, shared by the system tests."""

import json
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.system import processes, servers


@pytest.fixture(scope="session")
def free_port():
    """A function that gives a new loopback port on each call."""
    return processes.free_port


@dataclass(frozen=True)
class S3Server:
    env: dict
    """The AWS variables that lead a process to this server."""
    bucket: str
    client: object
    """A boto3 client, for setting up and checking."""

    def delete(self, uri):
        self.client.delete_object(Bucket=self.bucket, Key=uri.removeprefix(f"s3://{self.bucket}/"))


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory, free_port):
    folder = tmp_path_factory.mktemp("s3")
    key, secret, bucket = "tester", secrets.token_hex(16), "hyperinr"
    identity = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{protocol}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for protocol in ("", ".grpc")
    }
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    client = boto3.Session(key, secret, region_name="us-east-1").client(
        "s3", endpoint_url=env["AWS_ENDPOINT_URL"], config=Config(retries={"total_max_attempts": 1})
    )

    def takes_objects():
        with suppress(BotoCoreError, ClientError):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=bucket)
            return client.put_object(Bucket=bucket, Key="ready", Body=os.urandom(4096))

    command = [
        *("weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"),
        *("-volume.max=100", "-volume.minFreeSpace=0", "-s3", f"-s3.config={folder / 's3.json'}"),
        "-s3.port.iceberg=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with processes.running(command, folder / "log", ready=takes_objects, cwd=folder):
        yield S3Server(env, bucket, client)


@pytest.fixture
def s3_folder(s3_server, monkeypatch, tmp_path):
    """A new s3:// folder, with this process and its children pointed at the server."""
    for name, value in {**s3_server.env, "XDG_CACHE_HOME": str(tmp_path / "cache")}.items():
        monkeypatch.setenv(name, value)
    return f"s3://{s3_server.bucket}/{secrets.token_hex(6)}"


@pytest.fixture(scope="session")
def mlflow_port(tmp_path_factory, s3_server):
    """The loopback port of the manifest's MLflow server, on PostgreSQL and the S3 server."""
    with servers.mlflow_from_manifest(tmp_path_factory.mktemp("mlflow"), s3_server) as port:
        yield port
