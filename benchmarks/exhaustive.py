"""Many tiny instances with all rules mixed, against exhaustive search. Exits 1 if any differs."""

import argparse
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from exhaustive import disagreements
from random_instances import choice_instance, cut_instance, lending_instance, mixed_instance

DRAWS = {
    "mixed": mixed_instance,
    "choices": choice_instance,
    "lending": lending_instance,
    "cut": cut_instance,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--draw", choices=DRAWS, default="mixed", help="What the instances have.")
    args = parser.parse_args()
    draw = DRAWS[args.draw]
    started, failed = time.monotonic(), 0
    for seed in range(args.first_seed, args.first_seed + args.count):
        faults = list(disagreements(draw(seed)))
        failed += bool(faults)
        for fault in faults:
            print(f"seed {seed}: {fault}", flush=True)
    print(f"{args.count - failed:,} of {args.count:,} agree ({time.monotonic() - started:.0f} s)")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
