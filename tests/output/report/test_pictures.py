"""What the HTML report's pictures show."""

import re
from xml.etree import ElementTree

import pytest

import mdp_modeler as mdp


def pictures(spec, **options):
    page = mdp.report(spec, "html", **options)
    drawn = map(ElementTree.fromstring, re.findall(r"<svg class=.*?</svg>", page, re.DOTALL))
    return {svg.get("aria-label"): svg for svg in drawn}


def tips(svg, path=".//title"):
    return [title.text for title in svg.iterfind(path)]


def heading_of(arrow):
    x, y, tip_x, tip_y = map(float, re.findall(r"[-\d.]+", arrow.get("d"))[:4])
    return {(0, 1): "down", (0, -1): "up", (1, 0): "right", (-1, 0): "left"}[
        (tip_x > x) - (tip_x < x), (tip_y > y) - (tip_y < y)
    ]


def test_each_cell_has_its_value_and_an_arrow_that_points_its_way(find):
    tiles = pictures(find("gridworld"))["Optimal values and policy"].findall("g/g")
    assert len(tiles) == 16
    for tile in tiles[:-1]:
        row, col, value, action = re.fullmatch(
            r"row=(\d),col=(\d): (\S+), (\w+)", tile.findtext("title")
        ).groups()
        steps = 6 - int(row) - int(col)
        assert float(value) == pytest.approx(-100 * (1 - 0.99**steps), rel=1e-3)
        assert heading_of(tile.find("path")) == action
    assert tiles[-1].find("circle") is not None


def test_a_large_grid_is_drawn_at_a_bounded_size(find):
    svg = pictures(find("gridworld"), params={"size": 65})["Optimal values and policy"]
    assert len(svg.findall("g/g")) == 22 * 22  # Tiles of 3 x 3 cells.
    assert {heading_of(arrow) for arrow in svg.iterfind("g/g/path")} <= {"down", "right"}


def test_a_small_table_is_a_graph_with_the_policy_picked_out(find):
    svg = pictures(find("student"))["State graph"]
    assert {"class1: 6", "class2: 8", "class3: 10", "facebook: 6"} <= set(tips(svg))
    assert sorted(tips(svg, "g[@class='arc chosen']/title")) == [
        "class1 → class2: study",
        "class2 → class3: study",
        "class3 → sleep: study",
        "facebook → class1: quit",
    ]


def test_a_waived_findings_witness_is_drawn_on_the_graph(find):
    svg = pictures(find("farmed-table"))["The witness"]
    assert sorted(tips(svg, "g[@class='arc faulty']/title")) == [
        "depot → loaded: load",
        "loaded → depot: unload",
    ]
    assert "on_the_road → delivered: drive 0.8" in tips(svg, "g[@class='arc sound']/title")


def test_a_warnings_witness_is_drawn_on_the_grid(find):
    svg = pictures(find("farmed-grid"))["The witness"]
    # Four steps to the coin and two round the loop; the way to the goal takes eight.
    steps = {
        kind: svg.find(f"g[@class='route {kind}']/path").get("d").count("M")
        for kind in ("faulty", "sound")
    }
    assert steps["faulty"] in (5, 6)
    assert steps["sound"] == 8


def test_the_outcome_against_gamma(data):
    # Cashing 1 now loses to 4 in two steps' time once gamma is above 1/2.
    spec = data(
        "farmed-table",
        outcome={"description": "The parcel arrives.", "success": ["far"]},
        action={"names": ["cash", "go"]},
        transition={
            "table": {"a": {"cash": "near", "go": "b"}, "b": {"go": "c"}, "c": {"go": "far"}}
        },
        reward={"terms": {"pay": {"table": {"a": {"cash": 1}, "c": 4}, "role": "outcome"}}},
        waive={},
    )
    spec["state"] |= {"names": ["a", "b", "c", "near", "far"], "start": "a"}
    spec["state"]["terminal"] = ["near", "far"]
    shown = tips(pictures(spec)["The outcome against gamma"])
    assert {"reached at 0.5: 0%", "reached at 0.7: 100%", "best possible at 0.5: 100%"} <= set(
        shown
    )


def test_with_a_deadline_the_values_are_those_that_solve_gives(data):
    spec = data("gridworld", params=data("gridworld")["params"] | {"size": 6})
    spec["outcome"].pop("success")
    spec["discount"] |= {"gamma": 1, "horizon": 3}
    spec["reward"]["terms"] = {"depth": {"value": "next.row", "role": "outcome"}}
    shown = [tip.split(", ")[0] for tip in tips(pictures(spec)["Optimal values and policy"])]
    # From row 3, reached only at the deadline, three more steps land on rows 4, 5 and 5.
    assert {"row=0,col=0: 6", "row=3,col=0: 14"} <= set(shown)
    assert len(shown) == mdp.solve(spec).state_count


def test_a_budget_has_a_bar_for_each_term(find):
    widths = re.findall(r'<rect x="0%" width="([\d.]+)%"', mdp.report(find("arm-reach"), "html"))
    assert list(map(float, widths)) == [83.3, 100, 25]


def test_a_start_that_is_already_the_end_can_be_drawn(find):
    spec = mdp.load(find("gridworld"), {"size": 1})
    assert tips(pictures(spec)["Optimal values and policy"]) == ["row=0,col=0: 0"]
