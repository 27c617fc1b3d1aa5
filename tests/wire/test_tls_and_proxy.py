import base64
import gzip
import socket
import ssl
import threading
from urllib.parse import quote

import pytest
import trustme

from collector.errors import UsageError
from tests.support.crawls import crawl, endings, page_rows, warc_records
from tests.support.web import page, reply, then_hang_up

PASSWORD = "p@ss/w:rd>>>?"
BASIC = "Basic " + base64.b64encode(f"ada:{PASSWORD}".encode()).decode()


@pytest.fixture
def authority(tmp_path, monkeypatch):
    """An authority in the machine's trust store."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return authority


def secure_site(web, authority, certified="secure.localhost"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(certified).configure_cert(context)
    return web.site({"/": page()}, name="secure", tls=context)


def test_https_is_archived_in_the_clear_and_leaks_no_session_keys(
    web, collection, authority, tmp_path, monkeypatch
):
    monkeypatch.setenv("SSLKEYLOGFILE", str(tmp_path / "keys.log"))
    site = secure_site(web, authority)
    assert crawl(collection, site.url()).complete
    assert warc_records(collection, site.url())[-1][1] == page()
    assert not (tmp_path / "keys.log").exists()


@pytest.mark.parametrize("fault", ["wrong name", "unknown authority"])
def test_a_bad_certificate_stops_the_request(web, collection, authority, fault):
    site = (
        secure_site(web, authority, "other.localhost")
        if fault == "wrong name"
        else secure_site(web, trustme.CA())
    )
    assert not crawl(collection, site.url()).complete
    assert site.hits == []
    assert [(row.reason, row.sent) for row in collection.log()] == [
        ("tls", False),
        ("robots-unreachable", False),
    ]


@pytest.mark.parametrize("suite", ["AES128-GCM-SHA256", "AES256-SHA", "ECDHE-RSA-AES128-SHA"])
def test_a_server_with_only_an_old_suite_that_chromium_keeps_is_read(web, collection, authority, suite):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(suite)
    authority.issue_cert("secure.localhost", key_type=trustme.KeyType.RSA).configure_cert(context)
    assert crawl(collection, web.site({"/": page()}, name="secure", tls=context).url()).complete


def test_a_missing_intermediate_is_named_and_the_advice_works(web, collection, authority, tmp_path):
    intermediate = authority.create_child_ca()
    leaf, context = intermediate.issue_cert("secure.localhost"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "leaf.pem").write_bytes(leaf.private_key_pem.bytes() + leaf.cert_chain_pems[0].bytes())
    context.load_cert_chain(tmp_path / "leaf.pem")
    site = web.site({"/": page()}, name="secure", tls=context)

    assert not crawl(collection, site.url()).complete
    first, *_ = collection.log()
    assert first.reason == "tls" and "intermediate certificate" in first.detail
    intermediate.cert_pem.write_to_path(tmp_path / "ca.pem", append=True)
    assert collection.resume().complete


def test_a_declared_proxy_gets_plain_requests_whole(web, collection):
    site = web.site()
    proxy = web.site({site.url(): page()})
    crawl(collection, site.url(), proxy=f"http://127.0.0.1:{proxy.port}")
    assert (site.hits, proxy.paths[0], proxy.paths[-1]) == ([], site.url("/robots.txt"), site.url())
    assert endings(collection, site) == {"/": ("fetched", None)}


def tunnel_to(site):
    def relay(source, sink):
        try:
            while data := source.recv(65536):
                sink.sendall(data)
        except OSError:
            return

    def tunnel(hit):
        with socket.create_connection(("127.0.0.1", site.port)) as onward:
            hit.connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            threading.Thread(target=relay, args=(onward, hit.connection), daemon=True).start()
            relay(hit.connection, onward)

    return tunnel


def test_https_is_tunnelled_through_a_declared_proxy(web, collection, authority):
    site = secure_site(web, authority)
    proxy = web.site({"*": tunnel_to(site)})
    assert crawl(collection, site.url(), proxy=f"http://127.0.0.1:{proxy.port}").complete
    assert ({hit.method for hit in proxy.hits}, site.pages) == ({"CONNECT"}, ["/"])


@pytest.mark.parametrize(
    "answer",
    [reply(403), reply(407), reply(502), then_hang_up(b""), b"SSH-2.0-server\r\n", b"HTTP/1.1 2", "closed"],
    ids=["403", "407", "502", "hangs up", "no HTTP", "stalls", "closed"],
)
def test_a_proxy_that_opens_no_tunnel_is_not_taken_for_the_site(web, collection, authority, answer):
    site, proxy = secure_site(web, authority), web.site({"*": answer})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1] if answer == "closed" else proxy.port
        crawl(collection, site.url(), proxy=f"http://127.0.0.1:{port}", limits={"response_seconds": 1})
    first, *_ = collection.log()
    assert (first.outcome, first.reason, first.sent) == ("failed", "proxy", False)
    assert site.hits == []


def sign_in(monkeypatch, proxy):
    monkeypatch.setenv("COLLECTOR_PROXY_LOGIN", f"http://ada:{PASSWORD}@{proxy.host}:{proxy.port}")


def assert_no_secret_in(collection):
    stored = repr(warc_records(collection)).encode() + repr(list(collection.log())).encode()
    stored += b"".join(file.read_bytes() for file in collection.path.rglob("*") if file.is_file())
    assert [secret for secret in (PASSWORD, BASIC[6:20]) if secret.encode() in stored] == []


def test_a_proxy_is_signed_in_to_and_neither_site_nor_workspace_learns_how(
    web, collection, authority, monkeypatch
):
    secure, plain = secure_site(web, authority), web.site()

    def guarded(hit):
        if hit.headers.get("proxy-authorization") != BASIC:
            return reply(407)
        if hit.method == "CONNECT":
            return tunnel_to(secure)(hit)
        return page() if hit.path == plain.url() else reply(404)

    proxy = web.site({"*": guarded})
    sign_in(monkeypatch, proxy)
    crawl(collection, [secure.url(), plain.url()], proxy=proxy.origin)

    assert endings(collection, secure) == endings(collection, plain) == {"/": ("fetched", None)}
    assert not any("proxy-authorization" in hit.headers for hit in secure.hits)
    assert len({hit.connection for hit in proxy.hits}) == len(proxy.hits)  # a second may be passed on unread
    assert collection.audit().findings == []
    assert_no_secret_in(collection)


@pytest.mark.parametrize(
    "answer",
    [
        reply(407, f"{PASSWORD} is wrong"),
        reply(503, f'<a href="mailto:admin?body={quote(BASIC, safe="")}">Write to us</a>'),
        reply(200, gzip.compress(BASIC.encode() * 9), {"Content-Encoding": "gzip"}),
        reply(400, "", {"X-Echo": BASIC}),
        then_hang_up(f"Not understood: {BASIC}".encode()),
    ],
    ids=["password", "in a link", "gzipped", "in a header", "no HTTP"],
)
def test_an_answer_that_quotes_the_credentials_is_not_kept(web, collection, monkeypatch, answer):
    proxy = web.site({"*": answer})
    sign_in(monkeypatch, proxy)
    assert not crawl(collection, web.site().url(), proxy=proxy.origin).complete
    first, *_ = collection.log()
    assert (first.reason, first.sent) == ("proxy", True)
    assert collection.audit().findings == []
    assert_no_secret_in(collection)


def test_the_credentials_go_to_no_other_proxy(web, collection, monkeypatch):
    ours, other = web.site(), web.site()
    sign_in(monkeypatch, ours)
    crawl(collection, web.site().url(), proxy=other.origin)
    assert {hit.headers.get("proxy-authorization") for hit in other.hits} == {None}


def test_a_login_that_is_written_wrongly_is_not_quoted(web, collection, monkeypatch):
    monkeypatch.setenv("COLLECTOR_PROXY_LOGIN", f"ada:{PASSWORD}")
    with pytest.raises(UsageError, match=r"^write COLLECTOR_PROXY_LOGIN as http://USER:PASSWORD@HOST:PORT$"):
        crawl(collection, web.site().url(), proxy=web.site().origin)
    assert_no_secret_in(collection)


def test_the_address_guard_holds_behind_a_proxy(web, collection):
    site, proxy = web.site(), web.site({"*": page()})
    crawl(collection, site.url(), proxy=f"http://127.0.0.1:{proxy.port}", scope={"private_addresses": []})
    assert proxy.hits == []
    assert endings(collection, site) == {"/": ("denied", "private-address")}


@pytest.mark.parametrize(
    ("permitted", "ending"),
    [("127.0.0.1/32", ("denied", "private-address")), ("127.0.0.0/30", ("fetched", None))],
)
def test_behind_a_proxy_every_address_of_a_host_must_be_permitted(
    web, collection, monkeypatch, permitted, ending
):
    """The proxy picks the address, so it could pick the one that is not permitted."""
    look_up = socket.getaddrinfo

    def two_addresses(host, *rest, **options):
        names = ("127.0.0.1", "127.0.0.2") if host in ("two.example", b"two.example") else (host,)
        return [found for name in names for found in look_up(name, *rest, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", two_addresses)
    proxy = web.site({"http://two.example/": page()})
    crawl(
        collection,
        "http://two.example/",
        proxy=f"http://127.0.0.1:{proxy.port}",
        scope={"private_addresses": [permitted]},
    )
    assert [(row.outcome, row.reason) for row in page_rows(collection)] == [ending]
    assert bool(proxy.hits) == (ending[0] == "fetched")
