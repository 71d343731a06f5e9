"""The HTML report."""

from collections import Counter
from dataclasses import replace
from functools import cache
from html.parser import HTMLParser

import ml_dtypes
import numpy as np
import pytest

from amdaie_flow.reporting.page.entries import Entries
from amdaie_flow.reporting.page.render import page
from amdaie_flow.runtime.program import Program, contents_of
from amdaie_flow.runtime.report import static_report
from tests.runtime.models import compiled_model, draw


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [value for key, value in self.attributes if key == name]


@cache
def program():
    return Program(compiled_model())


@cache
def chain_report():
    inputs = [*draw((16, 32), (32, 16)), np.eye(16, dtype=np.float32)]
    inputs.append(np.eye(16, dtype=ml_dtypes.bfloat16))
    return program().run("chain", inputs, device="emulator").report


def test_before_a_run():
    shown = Page(page(contents_of(program()), program().report))
    rows = program().report["dispatches"]
    assert all(row["name"] in shown.text for row in rows)
    assert next(row["reason"] for row in rows if row["placement"] == "cpu") in shown.text
    assert shown.tags["details"] == 3
    assert shown.text.count("only a run on the emulator tells") == 1  # The dynamic product.
    assert "bound" in shown.values("class") and "ran" not in shown.values("class")


def test_after_a_run():
    shown = Page(page(contents_of(program()), chain_report()))
    assert f"{chain_report()['total_cycles']:,} cycles" in shown.text
    assert f"{chain_report()['dispatches'][0]['derated_cycles']:,}" in shown.text
    assert "Configuration changes" in shown.text and "took 2 submissions" in shown.text
    assert "ran" in shown.values("class") and "bound" not in shown.values("class")


def test_a_run_on_an_npu_has_no_cycles():
    counted = dict.fromkeys(("cycles", "derated_cycles", "ddr_bytes", "instruction_bytes"))
    rows = [row | counted for row in chain_report()["dispatches"]]
    totals = dict.fromkeys(("total_cycles", "total_derated_cycles"))
    report = chain_report() | totals | {"device": "npu", "dispatches": rows}
    shown = Page(page(contents_of(program()), report))
    assert "From a run on the NPU" in shown.text and "Modelled cycles" not in shown.text


def test_what_is_known_before_a_run_is_what_the_emulator_counts():
    entries = Entries(contents_of(program()), chain_report()["dispatches"]).all
    on_npu = [entry for entry in entries if entry.traffic]
    assert [entry.place.roof.multiplier for entry in on_npu] == ["i8", "bf16"]
    for entry in on_npu:
        assert entry.traffic.ddr_bytes == entry.row["ddr_bytes"]
        assert entry.place.derated_rate < entry.place.rate < entry.place.bound


def test_it_needs_nothing_else():
    html = page(contents_of(program()), chain_report())
    shown = Page(html)
    assert {link[1:] for link in shown.values("href")} <= set(shown.values("id"))
    assert not shown.values("src") and not shown.tags["script"] and "url(" not in html


def renamed(dispatches, **changes):
    contents = replace(contents_of(program()), dispatches=dispatches, **changes)
    return page(contents, static_report(contents.executable, dispatches))


@pytest.mark.parametrize(
    "name", ['<script>alert(1)</script>"><img src=x>', "</title></svg>&amp;{{ 7 * 7 }}<!--", "é名"]
)
def test_names_stay_text(name):
    def shown(name):
        contents = contents_of(program())
        dispatches = [
            replace(each, name=f"{name}{index}", reason=each.reason and name)
            for index, each in enumerate(contents.dispatches)
        ]
        return Page(renamed(dispatches, signatures=[replace(contents.signatures[0], name=name)]))

    odd, plain = shown(name), shown("PLAIN")
    assert (odd.tags, odd.attributes) == (plain.tags, plain.attributes)
    assert odd.text == plain.text.replace("PLAIN", name) and f"@{name}" in odd.text


def test_unprintable_characters_are_spelt_out():
    dispatch = replace(contents_of(program()).dispatches[0], name="a\0\u202e\udcff")
    assert rb"a\x00\u202e\udcff" in renamed([dispatch]).encode()


def test_hundreds_of_dispatches_share_their_pictures():
    dispatches = contents_of(program()).dispatches
    many = [replace(each, name=f"{each.name}_{n}") for n in range(100) for each in dispatches]
    html = renamed(many)
    shown = Page(html)
    assert shown.tags["details"] == 300 and len(shown.values("open")) == 1
    assert sum(name.startswith("design-") for name in shown.values("id")) == 2
    assert len(html) < 1 << 20


def test_repeated_layers_share_a_line():
    shown = Page(renamed([*contents_of(program()).dispatches] * 50))
    assert shown.tags["details"] == 3 and shown.text.count("\N{MULTIPLICATION SIGN}50") == 4


def test_a_module_without_dispatches():
    assert "There are none" in Page(renamed([])).text
