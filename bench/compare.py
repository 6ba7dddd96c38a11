"""Abele beside its peers on the same models, in turns, with the results checked.

It times single steps of small workloads, and then whole fine-tuning jobs. Names, --only, or an
option that one of the two takes, choose among them. Run it with a Python that has the packages of
requirements.txt.
"""

import argparse
import runpy
import sys
import tempfile
from pathlib import Path

import compare_jobs
import compare_steps
from turns import HERE


def parse() -> tuple[argparse.Namespace, list[str], list[str]]:
    """The arguments, and the workloads and the jobs that they choose."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads or jobs to run (default: all)")
    parser.add_argument("--only", choices=["steps", "jobs"])
    parser.add_argument("--abele", help="a Python that imports abele (default: peers only)")
    parser.add_argument("--rounds", type=int, help="default: 3 for steps, and 1 for jobs")
    parser.add_argument("--keep", type=Path, help="a folder to leave the models and data in")

    steps = parser.add_argument_group("steps")
    of_steps = [
        steps.add_argument("--workloads", type=Path, default=HERE / "workloads.py"),
        steps.add_argument("--inference", action="store_true"),
        steps.add_argument("--scaling", action="store_true", help="all cores against one"),
        steps.add_argument("--mean", type=float, default=0, help="fail below this mean speed-up"),
        steps.add_argument("--each", type=float, default=0, help="fail below this on any workload"),
    ]
    jobs = parser.add_argument_group("jobs")
    of_jobs = [
        jobs.add_argument("--jobs", type=Path, default=HERE / "jobs.py"),
        jobs.add_argument("--compiled", action="store_true", help="also time torch.compile"),
        jobs.add_argument("--precision", choices=["f32", "bf16"], default="f32"),
    ]
    of_jobs += [
        jobs.add_argument(flag, dest=key, type=float, default=0, help=f"the least lead in {figure}")
        for key, (figure, flag) in compare_jobs.FIGURES.items()
    ]
    args = parser.parse_args()

    def chosen(kind: str, options: list[argparse.Action]) -> bool:
        return args.only == kind or any(vars(args)[o.dest] != o.default for o in options)

    wants_steps, wants_jobs = chosen("steps", of_steps), chosen("jobs", of_jobs)
    if args.only and wants_steps and wants_jobs:
        parser.error(f"an option is given that does not apply to {args.only}")
    both = not wants_steps and not wants_jobs
    workloads = [*runpy.run_path(str(args.workloads))["WORKLOADS"]] if both or wants_steps else []
    whole_jobs = [*runpy.run_path(str(args.jobs))["JOBS"]] if both or wants_jobs else []
    if unknown := [name for name in args.names if name not in workloads + whole_jobs]:
        parser.error(f"there is no {unknown[0]} among {', '.join(workloads + whole_jobs)}")

    def named(known: list[str]) -> list[str]:
        return [name for name in args.names or known if name in known]

    return args, named(workloads), named(whole_jobs)


def main() -> None:
    args, workloads, jobs = parse()
    short = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if workloads:
            short += compare_steps.run(args, workloads, folder)
        if workloads and jobs:
            print()
        if jobs:
            short += compare_jobs.run(args, jobs, folder)
    sys.exit("short: " + "; ".join(short) if short else 0)


if __name__ == "__main__":
    main()
