"""Uploads to a bucket that is slow to take them."""

import time

import pytest

from collector.errors import StorageError
from collector.spool import Spool
from collector.workspace.warc import bucket
from tests.support.web import reply


def test_an_upload_gets_time_by_its_size(web, monkeypatch):
    def slowly(hit):
        time.sleep(0.5)
        return reply(200, "", {"ETag": '"1"'})

    site = web.site({"*": slowly})
    address = f"http://127.0.0.1:{site.port}"
    for name, value in {
        "ENDPOINT_URL": address,
        "ALLOW_HTTP": "true",
        "ACCESS_KEY_ID": "a",
        "SECRET_ACCESS_KEY": "b",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.delenv("AWS_TIMEOUT", raising=False)
    monkeypatch.setattr(bucket, "_STEP_SECONDS", 0.2)
    monkeypatch.setattr(bucket, "_BYTES_A_STEP", 1000)

    def upload(size):
        writer = bucket.BucketWriter(f"s3://slow-{site.port}", "writer")
        writer.start_file()
        writer.append(Spool(bytes(size)))
        writer.sync()

    upload(200_000)
    assert len(site.hits) == 1 and site.hits[0].raw.endswith(bytes(200_000))
    with pytest.raises(StorageError, match="cannot be used"):
        upload(10)
