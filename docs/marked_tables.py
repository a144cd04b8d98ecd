"""Generated text in a Markdown page, which stands between `<!-- MARK -->` and the next `<!-- end -->`."""

import re
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parent


def markdown(table: pd.DataFrame) -> str:
    cells = table.fillna("").map(lambda cell: str(cell).replace("|", r"\|"))
    return "\n".join(f"| {' | '.join(row)} |" for row in [table.columns, ["---"] * table.shape[1], *cells.to_numpy()])


def filled(page: Path, mark: str, text: str) -> str:
    """What the page would say with this text at the mark."""
    pattern = rf"(?s)(?<=<!-- {mark} -->\n).*?(?=<!-- end -->)"
    whole, count = re.subn(pattern, lambda _: f"\n{text}\n\n", page.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{page} should have the mark {mark!r} once, and has it {count} times")
    return whole


def fill(page: Path, mark: str, text: str) -> None:
    page.write_text(filled(page, mark, text), "utf-8")
