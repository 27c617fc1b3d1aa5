import base64
import html
import json

import pytest

from collector.policy.refusals import find_refusal
from collector.values import Head, Refusal

STORY = "<p>The harbour board met on Tuesday and argued about the dredging.</p>" * 60
WALLS = [
    "<script>(function(){window._cf_chl_opt={cType: 'managed'};})();</script>",
    '<script id="anubis_challenge" type="application/json">{}</script>',
    '<script src="https://ct.captcha-delivery.com/c.js"></script>',
    '<div id="px-captcha"></div>',
    "<script>window.gokuProps = {};</script>",
    '<iframe src="/_Incapsula_Resource?x=1"></iframe>',
    "<title>Just a moment...</title><noscript>Enable JavaScript and cookies to continue</noscript>",
]


def refusal(status=200, body="", **headers):
    lines = tuple((name.replace("_", "-"), value) for name, value in headers.items())
    return find_refusal(Head(status, lines), body.encode())


@pytest.mark.parametrize(
    ("status", "kind"), [(401, "login"), (402, "fee"), (403, "ban"), (451, "legal"), (999, "ban")]
)
def test_statuses(status, kind):
    assert refusal(status) == Refusal(kind)


@pytest.mark.parametrize("status", [200, 301, 404, 429, 500, 503])
def test_other_statuses_refuse_only_with_a_challenge(status):
    assert refusal(status, server="cloudflare", set_cookie="datadome=1") is None
    assert refusal(status, cf_mitigated="Challenge") == Refusal("challenge")


@pytest.mark.parametrize(
    "location",
    [
        "/login",
        "https://example.org/en/users/sign_in",
        "/Account/Login?ReturnUrl=%2Fa",
        "/wp-login.php?redirect_to=/a",
        "https://id.example.org/v2/club/signin?lang=en&next=/a",
    ],
)
def test_a_redirect_to_a_sign_in_page_is_a_refusal(location):
    assert refusal(302, location=location) == Refusal("login")
    assert refusal(200, location=location) is None


@pytest.mark.parametrize(
    "location",
    ["/wiki/Login", "/docs/cli/login/", "/login-tips", "/a?from=/login", "https://login", "//login/"],
)
def test_a_page_about_signing_in_is_none(location):
    assert refusal(301, location=location) is None


def test_prices():
    assert refusal(402, crawler_price="USD 0.01") == Refusal("fee", "USD 0.01")
    offer = json.dumps({"accepts": [{"amount": "100", "asset": "0xA", "network": "eip155:1"}]})
    price = refusal(402, payment_required=base64.b64encode(offer.encode()).decode()).price
    assert price == "100 units of 0xA on eip155:1"
    assert refusal(402, payment_required="é not base64") == Refusal("fee")
    assert refusal(401, www_authenticate="License") == Refusal("fee")


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("status", [200, 403, 503])
def test_a_wall_is_a_challenge_under_any_status(status, wall):
    styles = f"<style>{'p {margin: 0}' * 11_000}</style>"
    assert refusal(status, styles + wall + styles) == Refusal("challenge")


def test_a_running_challenge_script_counts_amid_any_amount_of_text():
    assert refusal(body=STORY * 30 + WALLS[0] + STORY * 30) == Refusal("challenge")


@pytest.mark.parametrize("wall", WALLS)
def test_an_article_may_quote_a_wall(wall):
    data = json.dumps(wall).replace("<", "\\u003c")
    assert refusal(body=f"<title>On walls</title><pre>{html.escape(wall)}</pre>") is None
    assert refusal(body=f"{STORY}<script>hydrate({data})</script><!-- {wall} -->") is None
    assert refusal(body=wall, content_type="text/plain") is None


@pytest.mark.parametrize(
    "page",
    [
        '<title>Contact</title><form>Verify you are human <div class="g-recaptcha"></div></form>',
        '<p>Subscribe now</p><script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>',
        '<p>Shop</p><script src="/_Incapsula_Resource?x=1"></script>',
        f'{STORY}<form><div id="px-captcha"></div></form>',
        "<title>Just a moment</title><p>A short poem.</p>",
        f"<title>Just a moment: on checking your browser</title>Are you a robot? You are human. {STORY}",
    ],
    ids=range(6),
)
def test_ordinary_pages(page):
    assert refusal(body=page) is None


@pytest.mark.parametrize(
    ("page", "kind"),
    [
        (
            "<script src=/g></script><noscript>Turn on JavaScript.<br>Your support ID is: 81.</noscript>",
            "challenge",
        ),
        (
            "<title>shop.example</title><script>document.cookie='t=' + f();location.reload()</script>",
            "challenge",
        ),
        (
            "<script>document.cookie=k; go()</script><noscript>This site needs Javascript</noscript>",
            "challenge",
        ),
        (
            "<title>Harbour</title><h1>Please confirm that you're not a robot</h1><div id=box></div>",
            "challenge",
        ),
        ("<title>a.example</title><form>Bitte bestätigen Sie, dass Sie ein Mensch sind.</form>", "challenge"),
        ("<title>Sorry</title>Your request was rejected.<br>Incident ID: 7", "challenge"),
        ("<title>Members</title><p>You must be logged in to view this page.</p>", "login"),
    ],
    ids=range(7),
)
def test_a_wall_of_an_unknown_make_is_known_by_its_shape(page, kind):
    assert refusal(body=page) == refusal(503, page) == Refusal(kind, by_shape=True)
    assert refusal(body=page + STORY) is None
    assert refusal(404, page) is None


@pytest.mark.parametrize(
    "shell",
    [
        "<noscript>You need to enable JavaScript to run this app.</noscript><div id=root></div>",
        "<noscript>Please enable JavaScript and cookies to continue.</noscript><app-root></app-root>",
        "<title>Tides</title><noscript>Please enable JavaScript to continue.</noscript>",
        "<div id=app>Loading</div><script>if (old) {document.cookie = 'v=2'; location.reload()}</script>",
        "<button>OK</button><script>b.onclick = () => {document.cookie = 'ok=1'; location.reload()}</script>",
        "<script>document.cookie = 'lang=en'; location.href = '/en/'</script>",
    ],
    ids=range(6),
)
def test_a_shell_that_scripts_will_fill_is_no_wall(shell):
    assert refusal(body=f"{shell}<script src=/app.js></script>") is None


@pytest.mark.parametrize(
    "beside",
    [
        "<script src=/check.js></script>",
        "<form action=/on><button>Go on</button></form>",
        '<meta http-equiv="Refresh" content="5">',
        "<p>We saw unusual traffic from your network.</p>",
    ],
    ids=range(4),
)
def test_a_report_of_unusual_activity_is_a_wall_only_if_it_stops_the_reader(beside):
    notice = "<h1>Notice</h1><p>On 3 May we detected unusual activity on a mail server.</p>"
    assert refusal(body=notice) is None
    assert refusal(body=notice + beside) == Refusal("challenge", by_shape=True)
