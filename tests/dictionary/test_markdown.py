"""Descriptions are Markdown, in which nothing runs and nothing loads."""

import pytest

from lineage.dictionary.markdown_text import prose, summary

LINK = '<a href="https://x.org/a" rel="noreferrer">'


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("The **paid** `net_amount`", "The <strong>paid</strong> <code>net_amount</code>"),
        ("a_b_c * 2 * d", "a_b_c * 2 * d"),
        ("_Old_ name", "<em>Old</em> name"),
        ("One.\n\nTwo.", "<p>One.</p>\n<p>Two.</p>"),
        ("- a\n- b", "<ul>\n<li>a</li>\n<li>b</li>\n</ul>"),
        ("# Title", "<h4>Title</h4>"),
        ("See https://x.org/a.", f"See {LINK}https://x.org/a</a>."),
        ("[https://y.org](https://x.org/a)", f"{LINK}https://y.org</a>"),
        ("![chart](https://x.org/a)", f"{LINK}[image: chart]</a>"),
        ("![](data:image/png;base64,AAAA)", "<a>[image]</a>"),
        ("[orders](#!/model/orders) [far](//x.org)", "<a>orders</a> <a>far</a>"),
        ("[x](javascript:alert(1))", "[x](javascript:alert(1))"),
        ("[x](&#106;avascript:alert(1))", "[x](javascript:alert(1))"),
        ('[x](https://x.org/a "t\\" onclick=\\"y")', f"{LINK}x</a>"),
        ("<img src=x onerror=y> & <b>", "&lt;img src=x onerror=y&gt; &amp; &lt;b&gt;"),
        ("ftp://a:one1@x/ ftp://b:two2@y/", "ftp://a:***@x/ ftp://b:***@y/"),
    ],
)
def test_html(text, html):
    assert prose(text) == html


def test_a_table_is_a_table_and_a_summary_is_plain():
    text = "The **status**:\n\n| code | means |\n|---|---|\n| `a<b` | open |"
    assert "<td><code>a&lt;b</code></td>" in prose(text)
    assert summary(text) == "The status: code means a<b open"
    assert summary("word " * 99, 12) == "word word…"
