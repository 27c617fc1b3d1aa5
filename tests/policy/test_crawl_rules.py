import pytest
from hypothesis import given
from hypothesis import provisional as web
from hypothesis import strategies as st

from collector import urls
from collector.errors import InvalidURL
from collector.policy.pace import retry_after
from collector.policy.scope import is_permitted
from collector.urls.traps import trap
from collector.values import Head

NOW = 784111777.0  # Sun, 06 Nov 1994 08:49:37 GMT


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"),
        *("224.0.0.1", "192.0.0.192", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff02::1", "::127.0.0.1"),
        *("::ffff:10.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"),
    ],
)
def test_an_address_that_is_not_public_is_barred_in_any_wrapping(address):
    assert not is_permitted(address, ())


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800:21f::1", "64:ff9b::5db8:d70e"])
def test_a_public_address_is_permitted(address):
    assert is_permitted(address, ())


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "120"}, 120),
        ({"retry-after": "Sun, 06 Nov 1994 08:50:37 GMT"}, 60),
        ({"retry-after": "Sunday, 06-Nov-94 08:50:37 GMT"}, 60),
        ({"retry-after": "Sun Nov  6 08:50:37 1994"}, 60),
        ({"retry-after": "Sun, 06 Nov 1994 07:50:37 GMT", "date": "Sun, 06 Nov 1994 07:49:37 GMT"}, 60),
        ({"retry-after": "9" * 400}, 100 * 365 * 86400),
        ({"retry-after": "60, 120"}, 120),
        ({"retry-after": "120 seconds"}, 120),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "-5"}, None),
    ],
)
def test_retry_after_in_each_of_its_forms(headers, wait):
    assert retry_after(Head(429, tuple(headers.items())), NOW) == (wait and NOW + wait)


@given(web.urls(), st.text(max_size=30))
def test_a_resolved_link_is_canonical_and_safe_on_a_request_line(base, reference):
    try:
        link = urls.resolve(urls.canonical(base), reference)
    except InvalidURL:
        return
    if link is not None:
        assert urls.canonical(link) == link
        assert all("!" <= character <= "~" for character in urls.split(link).target)


@pytest.mark.parametrize(
    "path", ["/2011/11/11/11/11", "/docs/docs/docs.html", "/search?tag=a&tag=b&tag=c&tag=d"]
)
def test_ordinary_repeats_are_no_trap(path):
    assert trap(f"http://a.example{path}", 0) is None


@pytest.mark.parametrize(("value", "wait"), [("1798880000", 80), ("1798880000000", 80), ("1798870000", None)])
def test_a_unix_time_in_retry_after_is_read_as_a_time(value, wait):
    now = 1_798_879_920.0
    assert retry_after(Head(429, (("retry-after", value),)), now) == (wait and now + wait)
