from lpexplore.display import Code, Headline, Shown, Table


def test_a_table_lines_up_as_text():
    table = Table(("name", "value"), [("a", 1 / 3), ("longer", None), ("ok", True)], "Title")
    lines = ["Title", "  name    value", "  a       0.3333", "  longer", "  ok      yes"]
    assert repr(table).splitlines() == lines


def test_text_stays_text_in_html():
    class Result(Shown):
        def blocks(self):
            return ["<b>", Headline("<b>"), Code("<b>"), Table(["<b>"], [["<b>"]], "<b>")]

    html = Result()._repr_html_()
    assert "<b>" not in html
    assert html.count("&lt;b&gt;") == 6
