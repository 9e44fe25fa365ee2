"""Holds rowcall's verdict on generated edits against what real dbt does when it deploys them.

Exits with 1 if they ever disagree. A seed gives the same project and edits each time, apart from their dates.
"""

from __future__ import annotations

import argparse
import gc
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import oracle
import server
from trial import ENVIRONMENT, Judgement, Options, Trial

ROOT = Path(__file__).resolve().parents[2]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/judge", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the first seed (default: 1)")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds, each with one project (default: 1)")
    parser.add_argument("--edits", type=int, default=15, help="how many edits of each project (default: 15)")
    parser.add_argument("--edit", type=int, action="append", help="only the edit with this number; may be repeated")
    parser.add_argument("--state", action="store_true", help="add what keeps state, and deploy each edit twice")
    parser.add_argument("--engine", choices=["auto", "native", "dbt"], default="auto")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/rowcall")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many seeds run at once")
    parser.add_argument("--out", type=Path, default=ROOT / "target/judge", help="for case files and dbt's answers")
    parser.add_argument("--verbose", action="store_true", help="also print the edits on which both agree")
    return parser.parse_args()


def describe(judgement: Judgement, options: Options) -> str:
    title = f"seed {judgement.seed}, edit {judgement.edit} ({', '.join(judgement.kinds)})"
    deploys = "deploys it, but fails on a full refresh" if judgement.hidden_by_history else "deploys it"
    lines = [
        f"{judgement.disagreement or 'agreed'}: {title}",
        f"  dbt: {'; '.join(judgement.dbt_faults) or deploys}",
        f"  rowcall: {'; '.join([judgement.verdict, *judgement.rowcall_faults])}",
    ]
    if judgement.case:
        flags = f"--seed {judgement.seed} --edit {judgement.edit} --engine {options.engine}"
        lines.append(f"  again: scripts/judge {flags}{' --state' * options.with_state}")
        lines.append(f"  case: {judgement.case}")
    return "\n".join(lines)


def run_seed(
    postgres: server.Server, scratch: Path, options: Options, numbers: list[int], seed: int
) -> list[Judgement]:
    trial = Trial(postgres, scratch, options, seed)
    judgements = []
    for number in numbers:
        judgement = trial.judge(number)
        if options.verbose or judgement.disagreement:
            print(describe(judgement, options), flush=True)
        judgements.append(judgement)
    trial.close()
    return judgements


def summary(judgements: list[Judgement]) -> str:
    disagreements = Counter(it.disagreement for it in judgements)
    counts = {
        "edits": len(judgements),
        "broke dbt": sum(bool(it.dbt_faults) for it in judgements),
        "failed only for a documented finding": sum(it.only_findings and not it.dbt_faults for it in judgements),
        "failed where only a full refresh breaks dbt": sum(it.hidden_by_history for it in judgements),
        "false passes": disagreements["false pass"],
        "false failures": disagreements["false failure"],
        "crashes": disagreements["crash"],
    }
    return "\n".join(f"{name}: {count}" for name, count in counts.items())


def main() -> int:
    arguments = read_arguments()
    options = Options(
        arguments.binary.resolve(), arguments.engine, arguments.state, arguments.out.resolve(), arguments.verbose
    )
    (options.out / "answers").mkdir(parents=True, exist_ok=True)
    numbers = arguments.edit or list(range(1, arguments.edits + 1))
    seeds = range(arguments.seed, arguments.seed + arguments.seeds)

    with tempfile.TemporaryDirectory(prefix="rowcall-judge-") as name:
        scratch = Path(name).resolve()
        os.environ.clear()
        os.environ.update(ENVIRONMENT, HOME=str(scratch))
        oracle.remember_templates()
        # The collector would otherwise walk all of dbt's modules many times in each build.
        gc.freeze()
        gc.set_threshold(50_000)
        with server.started(scratch / "postgres") as postgres:
            run = partial(run_seed, postgres, scratch, options, numbers)
            with ProcessPoolExecutor(min(arguments.jobs, len(seeds)), get_context("fork")) as workers:
                judgements = [judgement for batch in workers.map(run, seeds) for judgement in batch]
    print(summary(judgements))
    return int(any(judgement.disagreement for judgement in judgements))


if __name__ == "__main__":
    sys.exit(main())
