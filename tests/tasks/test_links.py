from html import escape

import pytest
from markdown_it import MarkdownIt

from tasks import links

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize(
    "text",
    ["<img src=x>", "![a](b) [c](d)", "*a* _b_ __c__ ~~d~~ `e`", "a | b \\", "&lt; # min_rows"],
)
def test_text_stays_text_in_a_paragraph_and_in_a_table(text):
    shown = escape(text, quote=False)
    assert MARKDOWN.render(links.literal(text)) == f"<p>{shown}</p>\n"
    assert f"<td>{shown}</td>" in MARKDOWN.render(links.table([["a"], [text]]))


def test_a_link_to_the_users_own_mlflow_holds_no_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_UI_URL", "sqlite:///mlflow.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://me:secret@mlflow.invalid/")
    assert links.mlflow_ui() == "https://mlflow.invalid"
