import pytest

from collector.page.offers import read_offers
from collector.page.terms import read_clauses
from collector.values import Document, Head
from tests.support.audits import audit, failing
from tests.support.crawls import crawl
from tests.support.datasets import Output
from tests.support.policies import policy, policy_file
from tests.support.web import page, redirect, reply, text

CLAUSE = "You may not scrape this site, or use <b>*any*</b> of it to train a model."
OTHER = "The law of England applies to these terms, and its courts decide any dispute."


def document(body):
    return Document("https://a.example/", "text/html; charset=utf-8", body.encode()), Head(200)


def sitemap(kind, *locations):
    root = {"url": "urlset", "sitemap": "sitemapindex"}[kind]
    entries = "".join(f"<{kind}><loc>{each}</loc></{kind}>" for each in locations)
    return text(f"<{root}>{entries}</{root}>", "text/xml")


@pytest.fixture
def site(web):
    lawyers = web.site({"/tos": page(title="Terms", body=f"<p>{CLAUSE}</p><p>{OTHER}</p>")})
    head = (
        '<link rel="alternate" type="application/rss+xml" href="/feed">'
        '<link rel="license" href="https://creativecommons.org/licenses/by/4.0/">'
    )
    robots = "User-agent: GPTBot\nDisallow: /\nUser-agent: *\nDisallow: /private\nSitemap: /index.xml"
    routes = {
        "/robots.txt": text(robots),
        "/": page(
            head=head, body='<a href="/r">Terms of use</a>', headers={"Link": '</v2>; rel="service-desc"'}
        ),
        "/r": redirect(lawyers.url("/tos")),
        "/index.xml": sitemap("sitemap", *(f"/part{n}.xml" for n in range(40))),
        **{f"/part{n}.xml": sitemap("url", *(f"/{n}/{m}" for m in range(30))) for n in range(40)},
    }
    return web.site(routes)


def test_a_handful_of_requests_tell_what_a_site_offers_and_asks(collection, site):
    (found,) = collection.survey(site.url(), policy=policy(pace={"delay_seconds": 0.01}))
    assert len(site.hits) == 10
    assert (found.robots.allowed, found.complete, found.licence) == (True, True, "CC-BY-4.0")
    assert [token for token, allowed in found.robots.ai_crawlers.items() if not allowed] == ["GPTBot"]
    assert [(each.pages, each.estimated, each.seconds) for each in found.sitemaps] == [(1200, True, 12)]
    assert (found.feeds, [(api.kind, api.url) for api in found.apis]) == (
        (site.url("/feed"),),
        [("openapi", site.url("/v2"))],
    )
    assert found.terms[0].clauses == ("You may not scrape this site, or use *any* of it to train a model.",)
    assert found.command == ("run", site.url("/index.xml"))
    assert failing(audit(collection.path)) == set()


def test_run_and_the_datasheet_recall_the_terms(collection, site, web, cli, tmp_path):
    silent, unasked = web.site({"/": page(title="Silent")}), web.site({"/": page(title="Unasked")})
    said = cli("survey", site.url(), silent.url(), "--policy", policy_file(tmp_path / "p.json")).stdout
    assert "> You may not scrape" in said and "no link to any was found" in said
    report = crawl(collection, [site.url(), silent.url(), unasked.url()], extract=True)
    assert report.terms == (site.host,)
    collection.survey(silent.url(), policy=policy())  # and it is not the latest job
    collection.export(tmp_path / "out", formats="jsonl", keep_near_duplicates=True)
    out = Output(tmp_path / "out")
    assert [each["state"] for each in out.manifest["terms"].values()] == [
        "read",
        "none found",
        "not surveyed",
    ]
    assert r"> You may not scrape this site, or use \*any\* of it" in out.datasheet


def test_a_no_is_a_finding_and_a_failure_is_not(web, cli, tmp_path):
    closed = web.site({"/robots.txt": text("User-agent: *\nDisallow: /"), "/": page()})
    broken = web.site({"/": page(body='<a href="/terms">Terms</a>'), "/terms": reply(500)})
    declared = "--policy", policy_file(tmp_path / "p.json", limits={"retries": 0})
    (found,) = cli.rows("survey", closed.url(), *declared)
    assert (closed.pages, found["robots"]["allowed"], found["command"]) == ([], False, [])
    (found,) = cli.rows("survey", broken.url(), *declared, expect=3)
    assert found["terms"][0]["unread"] == "http-500"


@pytest.mark.parametrize(
    ("label", "clause", "other"),
    [
        (
            "Terms &amp; Conditions",
            "Access by automated means is forbidden.",
            "We said that the aim is fair.",
        ),
        (
            "Nutzungsbedingungen",
            "Die Inhalte dürfen nicht zum Training von KI dienen.",
            "Es gilt deutsches Recht.",
        ),
        ("CGU", "Toute fouille de textes est interdite.", "J'ai lu ces conditions."),
        ("Términos y condiciones", "Se prohíbe la minería de datos.", "Se aplica la ley española."),
        ("Termini e condizioni", "È vietato l'uso di sistemi automatizzati.", "Si applica ai visitatori."),
        ("Termos de uso", "É proibida a raspagem do site.", "Aplica-se a lei portuguesa."),
        ("Gebruiksvoorwaarden", "Geautomatiseerd verzamelen is verboden.", "Nederlands recht geldt."),
        ("Regulamin", "Zakazana jest eksploracja tekstów i danych.", "Obowiązuje prawo polskie."),
        ("Пользовательское соглашение", "Запрещается парсинг сайта.", "Работа сайта не гарантируется."),
        ("用户协议", "禁止使用爬虫获取本站内容。", "本协议适用中国法律。"),
        ("利用規約", "当サイトの内容をAIの学習に使うことを禁止します。", "本規約は日本法に準拠します。"),
    ],
)
def test_terms_in_many_languages(label, clause, other):
    assert read_offers(*document(f'<a href="/1">News</a><a href="/2">{label}</a>')).terms == (
        "https://a.example/2",
    )
    assert read_clauses(*document(f"<main><h1>{label}</h1><p>{other}</p><p>{clause}</p></main>")) == [clause]


def test_a_clause_is_quoted_with_what_gives_it_its_sense():
    body = (
        "<main><h1>Terms</h1><p>You must not:</p><ul><li>be rude;</li><li>use a crawler.</li></ul>"
        "<p>Robots are welcome if they:</p><p>(a) go slowly;</p><p>(b) give their name.</p>"
        f"<h2>Data mining</h2><p>We reserve all such rights.</p><h2>Law</h2><p>{OTHER}</p></main>"
    )
    assert read_clauses(*document(body)) == [
        "You must not:\nuse a crawler.",
        "Robots are welcome if they:\n(a) go slowly;\n(b) give their name.",
        "We reserve all such rights.",
    ]


def test_ways_in_are_those_that_the_page_names():
    body = (
        '<link rel="EditURI" href="/w/api.php?action=rsd"><link rel="EditURI" href="/xmlrpc.php?rsd">'
        '<a href="/openapi.json">Spec</a><a href="/oai?verb=Identify">Harvest</a>'
        '<a href="/llms.txt">For models</a>'
        '<a href="/dev">Developers</a><a href="/dumps">Database dumps</a>'
        '<a href="/news/1">Why the big platform has closed its API and changed its terms of service again</a>'
    )
    found = read_offers(*document(body))
    kinds = ["mediawiki", "openapi", "oai-pmh", "llms.txt", "developers", "downloads"]
    assert ([api.kind for api in found.apis], found.terms) == (kinds, ())
    assert found.apis[0].url == "https://a.example/w/api.php"


def test_terms_are_not_called_absent_when_the_page_was_not_read(collection, web, cli, tmp_path):
    site = web.site({"/": reply(403), "/story": page(title="Story")})
    crawl(collection, site.url("/story"), extract=True)
    said = cli("survey", site.url(), "--policy", policy_file(tmp_path / "p.json")).stdout
    assert "not known" in said and "no link" not in said
    collection.export(tmp_path / "out", formats="jsonl")
    assert [each["state"] for each in Output(tmp_path / "out").manifest["terms"].values()] == [
        "could not be read"
    ]
