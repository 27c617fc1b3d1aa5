import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.extract.masking import masked_page
from collector.page.read import read_page
from collector.privacy.masking import find_details, mask
from collector.privacy.urls import with_shown_urls
from collector.privacy.values import Masker
from collector.values import Document

RANDOM = "q7Zp2Xv9Lm4Tn8Rk3Wd6Yb1Hc5Jf0Gs2Va8Ue4Qi"  # keys are put together here, so that no scanner sees one


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to j.o'neil+news@mail.example.co.uk.", "Write to [EMAIL]."),
        ("an jürgen@müller.example", "an [EMAIL]"),
        ("请联系wang@example.cn获取", "请联系[EMAIL]获取"),
        ("jane [at] example [dot] org, or not", "[EMAIL], or not"),
        ("ja\u200bne@exam\xadple.org", "[EMAIL]"),
        ("https://x.example/u?to=jane%40example.org&p=%202", "https://x.example/u?to=[EMAIL]&p=%202"),
        (
            "https://x.example/?next=%2Fu%3Fe%3Djane%2540example.org",
            "https://x.example/?next=%2Fu%3Fe%3D[EMAIL]",
        ),
        ("https://x.example/?n=%2B44+20+7946+0958", "https://x.example/?n=[PHONE]"),
        ("Paid with 4111 1111 1111 1111 12/27.", "Paid with [CARD] 12/27."),
        ("3782-822463-10005 and 5555555555554444", "[CARD] and [CARD]"),
        ("card number 630427373398", "card number [CARD]"),
        ("卡号４１１１１１１１１１１１１１１１。", "卡号[CARD]。"),
        ("IBAN DE89 3704 0044 0532 0130 00 BIC COBADEFF", "IBAN [IBAN] BIC COBADEFF"),
        ("DE 89 3704 0044 0532 0130 00, IBANDE89370400440532013000", "[IBAN], IBAN[IBAN]"),
        ("DE89\u202f3704\u202f0044\u202f0532\u202f0130\u202f00", "[IBAN]"),
        ("To order: 4111 1111 1111 1111 or 4111 - 1111 - 1111 - 1111", "To order: [CARD] or [CARD]"),
        ("jane&#64;example.org, joe\\u0040example.org", "[EMAIL], [EMAIL]"),
        ("to gb82west12345698765432.", "to [IBAN]."),
        ("+44 20 7946 0958 or +1 (415) 555-0132", "[PHONE] or [PHONE]"),
        ("(415) 555-0132 415.555.0133 1-800-555-0199", "[PHONE] [PHONE] [PHONE]"),
        ("The desk (020 7946 0958) is open", "The desk ([PHONE]) is open"),
        ("Tel.: 030 / 12 34 56 78, or 01 84 17 61 18.", "Tel.: [PHONE], or [PHONE]."),
        ("Call me on 555 0132 today", "Call me on [PHONE] today"),
        ("Since 2019 020 7946 0958", "Since 2019 [PHONE]"),
        ("Springfield, IL 62704-1234", "Springfield, IL [POSTAL_CODE]"),
        ("12 Quay Street, Falmouth TR11 3HH", "[ADDRESS], Falmouth [POSTAL_CODE]"),
        ("Ottawa, ON K1A 0B1", "Ottawa, ON [POSTAL_CODE]"),
        ("Hafenstraße 12, 20359 Hamburg", "[ADDRESS], [POSTAL_CODE] Hamburg"),
        ("8 rue du Port, 29200 Brest", "[ADDRESS], [POSTAL_CODE] Brest"),
        ("電話：０３－５５５５－０１４２（平日のみ）", "電話：[PHONE]（平日のみ）"),
        ("電話番号　５５５５ー０１４２", "電話番号　[PHONE]"),
        ("＋８１　３　５５５５　０１４２、〒１００－０００１", "[PHONE]、〒[POSTAL_CODE]"),
        ("連絡はｔａｒｏ＠ｅｘａｍｐｌｅ．ｃｏ．ｊｐまで", "連絡は[EMAIL]まで"),
        (r"Ask jane\_doe@example.org", "Ask [EMAIL]"),
        ("jane@example.org:hunter2, http://joe@example.org", "[EMAIL]:hunter2, http://[EMAIL]"),
        ("Write to git@jane.example: she answers", "Write to [EMAIL]: she answers"),
        ("4111 1111 1111 1111 5555 5555 5555 4444", "[CARD] [CARD]"),
        ("Card: 4111 1111 1111 1111 1227 0123", "Card: [CARD] 1227 0123"),
        ("2019 2020 2021 2022 2023 2024 +44 20 7946 0958", "2019 2020 2021 2022 2023 2024 [PHONE]"),
        ("Ask jane dot doe at example dot co dot uk, or joe @ example.org.", "Ask [EMAIL], or [EMAIL]."),
        ("She lives at 221B Baker Street, Apt. 4, with him.", "She lives at [ADDRESS], with him."),
        ("1600 Pennsylvania Avenue NW and 450 West 31st St.", "[ADDRESS] and [ADDRESS]."),
        ("Flat 2, 14 Mill Close, Leeds", "[ADDRESS], Leeds"),
        ("send it to 742 evergreen road please", "send it to [ADDRESS] please"),
        (
            "Er wohnt in der Berliner Straße 12a und am Lindenweg 3.",
            "Er wohnt in der [ADDRESS] und am [ADDRESS].",
        ),
        ("Hauptstr.5, Karl-Marx-Allee ９０", "[ADDRESS], [ADDRESS]"),
        ("Sitz: Unter den Linden 6, 10117 Berlin", "Sitz: [ADDRESS], [POSTAL_CODE] Berlin"),
        ("Via dei Mille 17; Calle de Alcalá, 45; Keizersgracht 123", "[ADDRESS]; [ADDRESS]; [ADDRESS]"),
        ("Address: Dobrovského 1394 or P.O. Box 149", "Address: [ADDRESS] or [ADDRESS]"),
        ("北京市中关村大街27号", "北京市中关[ADDRESS]"),
        ("jane (AT) example (DOT) org; joe <at> example.org", "[EMAIL]; [EMAIL]"),
        ("jane[ at ]example dot museum, joe_at_example_dot_org", "[EMAIL], [EMAIL]"),
        ("Try jdoe at gmail.com or jane.doe at example.org", "Try [EMAIL] or [EMAIL]"),
        ("Email: jane at example.org, jan ät beispiel punkt de", "Email: [EMAIL], [EMAIL]"),
        ("It is 536-90-4399, or ５３６－９０－４３９９.", "It is [ID_NUMBER], or [ID_NUMBER]."),
        ("SSN: ٥٣٦٩٠٤٣٩٩", "SSN: [ID_NUMBER]"),
        ("My social security number is 536 90 4399.", "My social security number is [ID_NUMBER]."),
        ("NHS number 943 476 5919, NI AB 12 34 56 C", "NHS number [ID_NUMBER], NI [ID_NUMBER]"),
        ("Passport no. C01X00T47 and PAN ABCPE1234F", "Passport no. [ID_NUMBER] and PAN [ID_NUMBER]"),
        ("Meine Steuer-ID lautet 36 574 261 809", "Meine Steuer-ID lautet [ID_NUMBER]"),
        ("390.533.447-05, 54362315K, RCCMNL83S18D969H", "[ID_NUMBER], [ID_NUMBER], [ID_NUMBER]"),
        ("他的号码360426199101010071。", "他的号码[ID_NUMBER]。"),
        ("le 2 95 10 99 126 111 93 et 756.9217.0769.85", "le [ID_NUMBER] et [ID_NUMBER]"),
        ("My zip code is 02139.", "My zip code is [POSTAL_CODE]."),
        # Typesetting and line breaks.
        ("To niamh.o’tern@example.org, jo@sea\u2011view.org, a–b@ex–am.org", "To [EMAIL], [EMAIL], [EMAIL]"),
        ("To \ufb01ona@of\ufb01ce.org and ju\u0308rgen@example.de.", "To [EMAIL] and [EMAIL]."),
        ("Ask jane.doe@ mailbox.org or jane.doe@\nmailbox.org today", "Ask [EMAIL] or [EMAIL] today"),
        (
            "Ask jane.doe @mailbox.org, jo@mail- box.org or jo@mailbox. org.",
            "Ask [EMAIL], [EMAIL] or [EMAIL].",
        ),
        ("Ask mary-\njane@mailbox.org. We reply.", "Ask [EMAIL]. We reply."),
        # A link's target.
        ("[14 Cavendish Road, Leeds](https://maps.example/x7Gh) is", "[[ADDRESS], Leeds]([ADDRESS]) is"),
        (
            "[Map](https://m.example/?q=14+Cavendish+Road,+Leeds)",
            "[Map](https://m.example/?q=[ADDRESS],+Leeds)",
        ),
        ("https://m.example/place/14%20Cavendish%20Road/", "https://m.example/place/[ADDRESS]/"),
        ("https://m.example/?q=Hafenstra%C3%9Fe+12&z=3", "https://m.example/?q=[ADDRESS]&z=3"),
        ("https://x.example/?to=jane+news@example.org", "https://x.example/?to=[EMAIL]"),
        ("[Chat](https://wa.me/442079460142)", "[Chat](https://wa.me/[PHONE])"),
        ("[jo@example.org](mailto:jo@example.org)", "[[EMAIL]](mailto:[EMAIL])"),
        # A column's heading.
        (
            "| Phone (home) | **SSN** | Sold |\n| --- | --- | --- |\n| 2025550141 | 536904391 | 2025550199 |",
            "| Phone (home) | **SSN** | Sold |\n| --- | --- | --- |\n| [PHONE] | [ID_NUMBER] | 2025550199 |",
        ),
        (
            "Crew | Passport numbers\n\nMate | none\n\nCook | 533380017\nSo far.\nHull | 533380099",
            "Crew | Passport numbers\n\nMate | none\n\nCook | [ID_NUMBER]\nSo far.\nHull | 533380099",
        ),
        ("`git config user.email jo@example.org`", "`git config user.email [EMAIL]`"),
        # No label.
        ("Jane is on 02079460958, or 2025550141.", "Jane is on [PHONE], or [PHONE]."),
        ("Ask jane at example.org or jane at example dot museum.", "Ask [EMAIL] or [EMAIL]."),
        ("Write to zenobia at example.org", "Write to [EMAIL]"),
        ("She lives on Cavendish Road, Leeds.", "She lives on [ADDRESS], Leeds."),
        ("Er wohnt in der Hafenstraße.", "Er wohnt in der [ADDRESS]."),
    ],
)
def test_details_become_typed_placeholders(text, masked):
    assert mask(text) == masked
    assert mask(masked) == masked
    assert mask(text, personal=False) == text


@pytest.mark.parametrize(
    "text",
    [
        "On 2026-03-01 12:30, 01.02.2026 or 03/04/2026, in the years 1999-2004.",
        "It cost 1,299,000.50 or 12 500 000, up +12.3456789 points; 20000 people came.",
        "Call on 01.02.2026, 09.00 - 17.30.",
        "ISBN 978-3-16-148410-0, EAN 4006381333931, SKU: 020 7946 0958",
        "4111 1111 1111 1112 and GB82 WEST 1234 5698 7654 33 fail their checks",
        "0.4111111111111111 and a4111111111111111f",
        "https://x.example/2003/03/20030331/status/1196890123456789012?id=4155550132",
        "logo@2x.png, react@18.2.0 and https://x.example/@jane",
        "March 01 02 03 04 05 06 07; the video reached 1234567 views",
        "It peaked at the dot com boom; look at their dot product, a @ b.T, at 15:12:02.020.001230",
        "The 2008 Wall Street crash, a 500 GB Hard Drive, 10 Best Road Trips, a 5 minute drive",
        "3 Main St. Louis",
        "Er kam auf Platz 3, vom Startplatz 12, und sah auf der Landstraße 20 Autos. Via Reuters 2019",
        "IP address: 10.0.0.1, String 12, November 21, 20250 Views",
        "It is sold at example.com; find us at example.org, or look at docs.example.com/setup",
        "390.533.447-06, 54362315A, SKU 536-90-4399, /p/536-90-4399, passport 2026-03-01",
        "0 201 2513 0 1175850569 608 and 0-11-000322-5",
        "version 10.15.7.1 on 192.168.100.200",
        "api_key = YOUR_API_KEY_HERE, token: os.environ.get, password: /etc/secrets.d/90-main",
        "git clone git@code.example.org:harbour/tides.git or ssh://git@code.example.org/tides",
        "ssh -i key.pem admin@db.example.org; scp a.txt admin@db.example.org:/srv/a.txt",
        "postgresql://user:secret@localhost and mysql://scott:tiger@localhost:3306/test",
        "amqp://user:password@mq.example.org, redis://:${REDIS_PASSWORD}@cache, x://me:<password>@host",
        "pip install git+https://deploy@git.example.org/cli.git https://ci@git.example.org/a/b",
        "Run `systemctl start getty@tty1.service`.\n```python\ny = x@self.weights\n```",
        "It stops at 2147483647, or 4294967295. The password is md5-hashed; a password is required.",
        "Follow @jane.bsky.social, talk to Jane at example.org, and walk down Cavendish Road.",
        "https://x.example/sk-hynix-reports-record-quarterly-profit-2026",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    ("before", "key", "issuer"),
    [
        ("", f"sk-ant-api03-{RANDOM}-x_y", "anthropic"),
        ("OPENAI_API_KEY=", f"sk-proj-{RANDOM}", "openai"),
        ("id ", "AKIA" + RANDOM[:16].upper(), "aws"),
        ("aws_secret_access_key = ", f"{RANDOM[:20]}/+{RANDOM[22:]}", "unknown"),
        ("密钥", f"ghp_{RANDOM[:36]}", "github"),
        ("https://maps.example/js?key=", f"AIza{RANDOM[:35]}", "google"),
        ("", f"xoxb-1234567890-{RANDOM[:24]}", "slack"),
        ("", f"sk_live_{RANDOM[:24]}", "stripe"),
        ("", f"hf_{RANDOM[:34]}", "huggingface"),
        ("", f"eyJ{RANDOM[:17]}.eyJ{RANDOM}.{RANDOM}", "jwt"),
        ("", f"ghp_{RANDOM[:26]} {RANDOM[26:36]}", "github"),
        ("", f"ghp_{RANDOM[:12]}\n{RANDOM[12:36]}", "github"),
        ("", f"ghp_{RANDOM[:3]} {RANDOM[3:36]}", "github"),
        ("this: the password is ", "hunter2hunter", "password"),
        ("Authorization: Bearer ", RANDOM, "unknown"),
        ('{"apiKey": "', "0f3a9c1e7b2d4f6a8c0e", "unknown"),
        ("https://x.example/feed?access_token=", RANDOM, "unknown"),
        (
            "",
            f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\nAb==\n-----END RSA PRIVATE KEY-----",
            "private-key",
        ),
        ("", f"-----BEGIN PRIVATE KEY-----\n{RANDOM}\n{RANDOM}", "private-key"),
    ],
)
def test_keys_are_masked_whole_even_when_personal_details_are_not(before, key, issuer):
    text = f"Use {before}{key} here."
    assert mask(text, personal=False) == f"Use {before}[API_KEY] here."
    assert [(detail.kind, detail.issuer) for detail in find_details(text)] == [("key", issuer)]


@pytest.mark.parametrize("between", [" ", "  ", ", ", "\n", " | "])
@pytest.mark.parametrize("width", [3, 4, 5])
def test_a_table_of_numbers_is_left_alone(between, width):
    draw = random.Random(width)
    text = between.join(f"{draw.randrange(10**width):0{width}}" for _ in range(2000))
    assert mask(text) == text
    for columns in (4, 5):
        numbers = text.split(between)
        table = "\n".join(between.join(numbers[n : n + columns]) for n in range(0, 2000, columns))
        assert mask(table) == table


def test_a_list_of_cards_is_masked_although_one_is_mistyped():
    cards = "4111 1111 1111 1111\n4111 1111 1111 1112\n5555 5555 5555 4444"
    assert mask(cards) == "[CARD]\n4111 1111 1111 1112\n[CARD]"


def test_a_password_in_an_address_is_a_key():
    assert mask("mysql://root:Tr0ub4dor@localhost/x") == "mysql://root:[API_KEY]@localhost/x"
    assert mask("ftp://jo:seahorse@ftp.example.org/x") == "ftp://jo:[API_KEY]@ftp.example.org/x"
    assert mask("postgres://app:s3cret-pw@db:5432/x", personal=False) == "postgres://app:[API_KEY]@db:5432/x"


@given(
    st.lists(
        st.sampled_from([*"0149 +()-./@%\n\u200b", "%40", "tel ", "a.org", "4111 ", "²", "٣"]), max_size=40
    )
)
def test_finds_are_in_order_and_inside_the_text(pieces):
    text = "".join(pieces)
    edges = [edge for detail in find_details(text, label="phone") for edge in (detail.start, detail.end)]
    assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])


def test_a_value_is_known_by_its_name_or_its_quote():
    data = {"homePhone": "555 0132", "zip": 62704, "contact": ["555 0177"], "code": "62704", "count": 5550199}
    quotes = {"homePhone": "Home 555 0132", "contact[0]": "Fax: 555 0177", "code": "Springfield, IL 62704"}
    masked = Masker().tree(data, quotes)
    assert masked == {
        "homePhone": "[PHONE]",
        "zip": None,
        "contact": ["[PHONE]"],
        "code": "[POSTAL_CODE]",
        "count": 5550199,
    }
    assert list(quotes.values()) == ["Home [PHONE]", "Fax: [PHONE]", "Springfield, IL [POSTAL_CODE]"]


def test_a_page_is_masked_with_its_columns_links_and_code():
    html = (
        "<table><tr><th>Crew<th>Phone<th>Days<tr><td>Mate<td>2025550141<td>2025550199</table>"
        '<p>She is at <a href="https://maps.example/x7Gh">14 Cavendish Road</a>.<pre>y = x@self.weights</pre>'
    )
    page = masked_page(read_page(Document("https://a.example/", "text/html", html.encode())), Masker())
    texts = [block.text for block in page.blocks[1:]]
    assert texts == ["Mate | [PHONE] | 2025550199", "She is at [ADDRESS].", "y = x@self.weights"]
    assert "x7Gh" not in repr(page)


def test_a_key_that_was_named_once_is_known_without_its_name():
    masker = Masker(personal=False)
    masker.text(f"token: {RANDOM}")
    assert masker.text(f"Paste {RANDOM}.") == "Paste [API_KEY]."


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Denied (https://a.example/?p=2&sid=SESSION).", "Denied (https://a.example/?p=2)."),
        (
            "[a](https://a.example/x_(y)?PHPSESSID=SESSION)[b](/c;jsessionid=SESSION)",
            "[a](https://a.example/x_(y))[b](/c)",
        ),
        ("https://a.example/?f[]=1|2&PHPSESSID=SESSION&g=3", "https://a.example/?f[]=1|2&g=3"),
        ('href="/a?p=2&amp;PHPSESSID=SESSION"', 'href="/a?p=2"'),
        ("http://[::1]:80/?sid=SESSION, then", "http://[::1]:80/, then"),
        (f"https://a.example/ghp_{RANDOM}/x", "https://a.example/[API_KEY]/x"),
        ("https://a.example/u/jane@example.org?a[]=1", "https://a.example/u/[EMAIL]?a[]=1"),
        ("https://a.example/?a[]=jane%40example.org", "https://a.example/?a[]=[EMAIL]"),
    ],
)
def test_urls_in_a_text_are_shown_without_their_secrets(text, shown):
    assert with_shown_urls(text.replace("SESSION", "9f2c7e41" * 4)) == shown


@pytest.mark.parametrize(
    "text", ["0 199 2241 0 1175850568 995598", "Index Scan (cost=0.29..1483.29 rows=10)"]
)
def test_a_programs_output_holds_no_phone_number(text):
    assert mask(text) == text
