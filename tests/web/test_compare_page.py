import lxml.html

from tests.support.waiting import until


def test_the_page_that_differs_comes_first_with_its_words_marked_and_masked(reader, made):
    def cards(**query):
        text = reader.get(f"/jobs/{made.pair}/compare", params=query).text
        return lxml.html.fromstring(text).cssselect(".comparison")

    [first] = until(lambda: cards(limit=1))
    assert first.xpath(".//blockquote/mark/text()") == [f"Only for you {made.markup} [API_KEY]"]
    assert len(cards(start=1)) == len(cards()) - 1 == 3


def test_the_report_is_plain_to_an_outsider(reader, made, tmp_path):
    reader.service.collection.compare(made.pair, html=tmp_path / "compare.html")
    report = lxml.html.fromstring((tmp_path / "compare.html").read_text())
    sides = {each.text_content() for each in report.cssselect(".comparison .views p")}
    assert "It did not ask, because the site had already refused this page to another identity." in sides
    assert "It was sent nothing extra, and lacks some of what is shown for other." in sides
    assert "compared on 20" in report.text_content() and "The words in this report" in report.text_content()
