"""Compare our verdicts with the published ones on rewards that experts wrote for hungry-thirsty.

Usage: python scripts/check_hungry_thirsty.py REWARDS.csv

The file has a row for each setting from Booth and others, "The Perils of Trial-and-Error Reward
Design": `layout`, `gamma`, the four rewards, and the authors' verdict `valid`.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

from mdp_modeler import lint
from mdp_modeler.spec.loading import load_spec

SPEC = Path(__file__).parents[1] / "examples" / "hungry-thirsty.mdp.yaml"
NUMBERS = ("gamma", "hungry_thirsty", "hungry_only", "thirsty_only", "neither")
LAYOUTS = {"hard": {}, "easy": {"food": [3, 0], "water": [3, 3]}}
OUTCOME_RULES = {"reward-hacking", "myopic-discount", "failure-pays", "nothing-to-learn"}


def main(rewards: Path) -> None:
    tally: Counter[str] = Counter()
    with rewards.open(newline="") as file:
        for row in csv.DictReader(file):
            params = {name: float(row[name]) for name in NUMBERS} | LAYOUTS[row["layout"]]
            found = [f for f in lint(load_spec(SPEC, params)) if f.rule in OUTCOME_RULES]
            agrees = (row["valid"] == "true") != bool(found)
            tally.update(rows=1, agreed=int(agrees), findings=len(found))
            tally.update(repaired=sum(finding.repair is not None for finding in found))
            if not agrees:
                print(f"differs: {row}: {found[0].message if found else 'no finding'}")
    print(
        "{agreed} of {rows} agree; {repaired} of {findings} findings are repaired".format(**tally)
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
