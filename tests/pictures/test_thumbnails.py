"""A picture's thumbnail is made from its pixels, and goes when the picture is withdrawn."""

import io

from PIL import Image

from collector.web.offer import Offer
from tests.support.pictures import collect, list_of, saved, scene, served
from tests.support.service import serving
from tests.support.web import page


def test_a_thumbnail_is_ours_and_goes_with_its_picture(collection, web, tmp_path):
    site = web.site({"/a": served(saved(scene(1, (800, 400)), "PNG") + b"<script>"), "/b": page()})
    collect(collection, list_of(tmp_path, site))
    [record] = collection.records()
    with serving(collection, Offer.load([], (), (), {})) as service:
        answer = service.request("GET", f"/api/records/{record.id}/thumbnail")
        assert answer.headers["content-type"] == "image/jpeg" and b"<script>" not in answer.content
        assert Image.open(io.BytesIO(answer.content), formats=["JPEG"]).size == (320, 160)
        assert service.request("GET", f"/records/{record.id}").status_code == 200
        collection.withdraw(record.url, reason="Asked")
        assert service.request("GET", f"/api/records/{record.id}/thumbnail").status_code == 404
