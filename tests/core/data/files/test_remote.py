import base64
import logging
import os
import threading
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from moto.server import ThreadedMotoServer

from recsys_core.data.log import data_digest
from recsys_core.errors import BadInput
from tests.core.data.reading import EVENTS, HEADER, ROWS, delimited, events, read, recipe_in, write

DAYS = {"logs/1.csv": delimited([HEADER, ROWS[0]]), "logs/2.csv": delimited([HEADER, *ROWS[1:]])}
SECRET = "hunter2"


class Guarded(SimpleHTTPRequestHandler):
    """Wants the password or a token. /busy and /cut fail as real servers do."""

    def do_GET(self):
        password = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
        if self.headers["Authorization"] != password and not self.path.endswith(f"?t=a%2F{SECRET}"):
            self.send_error(403)
        elif self.path.startswith("/busy"):
            self.send_error(503)
        elif self.path.startswith("/cut"):
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\nContent-Length: 999\r\n\r\n" + delimited().encode()
            )
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "NETRC":
        monkeypatch.setenv(name, str(tmp_path / "absent"))


@pytest.fixture
def web(tmp_path):
    for name, content in {**DAYS, "log.csv": delimited(), "bad.csv": "a,b\n1,2\n"}.items():
        write(tmp_path / "site" / name, content)
    handler = partial(Guarded, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def s3_server():
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_server, only_loopback, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    keys = {"aws_access_key_id": "me", "aws_secret_access_key": SECRET}
    client = boto3.client("s3", "us-east-1", endpoint_url=s3_server, **keys)
    client.create_bucket(Bucket="shop")
    for name, content in {**DAYS, "logs/_SUCCESS": "done"}.items():
        client.put_object(Bucket="shop", Key=name, Body=content.encode())
    return client


@pytest.mark.parametrize(
    "url",
    [
        "http://me:{secret}@{web}/log.csv",
        "http://{web}/log.csv?t=a%2F{secret}",
        "http://me:{secret}@{web}/logs/",
        "http://me:{secret}@{web}/logs/*.csv",
    ],
)
def test_http(tmp_path, web, url, caplog):
    caplog.set_level(logging.DEBUG)
    assert events(read(tmp_path, path=url.format(web=web, secret=SECRET))) == EVENTS
    assert SECRET not in caplog.text


@pytest.mark.parametrize(
    ("url", "kind", "message"),
    [
        ("http://me:{secret}x@{web}/log.csv", BadInput, "log.csv: access was refused"),
        ("http://{web}/absent?t=a%2F{secret}", BadInput, "absent: there is no data file"),
        ("http://{web}/bad.csv?t=a%2F{secret}", BadInput, "bad.csv: no column 'user'"),
        ("http://me:{secret}@{web}/busy", OSError, r"busy: the download failed \(503\)"),
        ("http://me:{secret}@{web}/cut", OSError, "cut: the download failed"),
    ],
)
def test_a_failure_says_whether_to_retry_and_keeps_the_secret(tmp_path, web, url, kind, message):
    with pytest.raises(kind, match=message) as caught:
        read(tmp_path, path=url.format(web=web, secret=SECRET))
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("path", ["logs", "logs/", "logs/*.csv"])
def test_s3(tmp_path, bucket, path):
    assert events(read(tmp_path, path=f"s3://me:{SECRET}@shop/{path}")) == EVENTS


def test_a_new_object_is_seen_by_the_same_process(tmp_path, bucket, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "me")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    recipe = recipe_in(tmp_path, "s3://shop/growing")
    digests = []
    for name, content in DAYS.items():
        bucket.put_object(Bucket="shop", Key=f"growing/{name}", Body=content.encode())
        digests.append(data_digest(recipe))
    assert digests[0] != digests[1] == read(tmp_path, path="s3://shop/growing").digest


def test_s3_failures_name_the_remedy(tmp_path, bucket):
    with pytest.raises(BadInput, match="s3://shop/logs: no credentials; set AWS_ACCESS_KEY_ID"):
        read(tmp_path, path="s3://shop/logs")
    with pytest.raises(BadInput, match=r"^s3://shop/absent: there is no data file"):
        read(tmp_path, path=f"s3://me:{SECRET}@shop/absent")
