"""Markdown tables, printed a row at a time since rows take seconds."""


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def at_least(ratio: float, bar: float) -> str:
    return f"{ratio:.2f} (at least {bar:g}: {'met' if ratio >= bar else 'MISSED'})"


def at_most(ratio: float, bar: float) -> str:
    return f"{ratio:.2f} (at most {bar:g}: {'met' if ratio <= bar else 'MISSED'})"
