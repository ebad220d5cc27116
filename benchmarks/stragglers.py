"""Plants delays on one rank, runs equal ranks twenty times, and prints what the reports say.

python stragglers.py nccl|gloo RANKS
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

JOBS = Path(__file__).resolve().parent.parent / "tests/collectives_program.py"
KERNLIGHT = [sys.executable, "-m", "kernlight"]
DELAYED = ["ddp_data", "fsdp_data", "ddp_compute", "ddp_collection"]
EQUAL = [f"{name}{run}" for name in ("ddp", "fsdp") for run in range(10)]


def ranks_in(job: str) -> Any:
    done = subprocess.run([*KERNLIGHT, "report", job, "--format", "json"], capture_output=True, check=True)
    return json.loads(done.stdout)["ranks"]


def main() -> None:
    subprocess.run([sys.executable, JOBS, *sys.argv[1:3], *EQUAL, *DELAYED], check=True, stderr=subprocess.DEVNULL)
    for job in DELAYED:
        planted_ns = int(Path(f"{job}.planted").read_text())
        late = {row["rank"]: row["lateness"] for row in ranks_in(job)["processes"] if row["lateness"]}
        said = [
            f"rank {rank}, late by {it['late_ns'] / planted_ns:.3f} of it, {it['cause']} "
            f"{(it['cause_ns'] or 0) / planted_ns:.3f}"
            for rank, it in late.items()
        ]
        print(f"{job}: {planted_ns / 1e6:.1f} ms planted on rank 1; named: {'; '.join(said) or 'none'}")
    found = [ranks_in(job) for job in EQUAL]
    stragglers, moving = (sum(bool(each[key]) for each in found) for key in ("stragglers", "moving_lateness"))
    print(f"Of {len(found)} runs of equal ranks, {stragglers} have a straggler and {moving} moving lateness")


if __name__ == "__main__":
    main()
