"""Time every feature through each of its interfaces, and write the tables of docs/speed.md (Linux).

python benchmarks/speed.py [--small-model M] [--only WORD ...] [--device D]
"""

import argparse
import compileall
import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from timing import calls, inputs, tables
from timing.bench import Bench, Setup
from timing.rows import all_rows

import hyperinr
from hyperinr.io.atomic import whole_file

RESULTS = Path(__file__).parent / "results" / "speed.json"
PAGE = Path(__file__).parents[1] / "docs" / "speed.md"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--small-model", default="photos", metavar="M", help="the model for 32 px images (default: photos)")
    add("--only", nargs="+", default=[""], metavar="WORD", help="redo only the rows whose names hold a WORD")
    add("--interfaces", nargs="+", choices=tables.INTERFACES, default=tables.INTERFACES, help="default: all")
    add("--device", default="cpu", help="cpu (default), or cuda[:N] with -o; memory is still the host's")
    add(
        "--quick", action="store_true", help="with -o: a 25th of the work, only to check that everything runs"
    )
    add(
        "-o", "--output", type=Path, metavar="FILE.json", help="keep the figures there, and only print tables"
    )
    args = parser.parse_args()
    if (args.quick or args.device != "cpu") and not args.output:
        parser.error("docs/speed.md holds full runs on a CPU, so give this run an --output")
    return args


def main() -> int:
    args, started, failed = arguments(), time.monotonic(), []
    output = args.output or RESULTS
    is_whole = args.only == [""] and args.interfaces == tables.INTERFACES
    results = json.loads(output.read_text()) if output.exists() and not is_whole else {"rows": {}}
    compileall.compile_dir(Path(hyperinr.__file__).parent, quiet=1)  # as an install does
    small_model = (
        str(Path(args.small_model).resolve()) if Path(args.small_model).exists() else args.small_model
    )
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        bench = Bench(Setup(Path(folder), args.device, small_model, args.quick), servers)
        rows = all_rows(bench)
        chosen = [name for name in rows if any(word in name for word in args.only)]
        if not chosen:
            raise SystemExit("No row matches --only. The rows are:\n" + "\n".join(rows))
        results["machine"] = machine = bench.apart(calls.machine)
        bench.apart(inputs.write_inputs)
        for name in chosen:
            for interface in [key for key in rows[name] if key in args.interfaces]:
                row = results["rows"].setdefault(name, {})
                row.pop(interface, None)
                try:
                    row[interface] = figures = rows[name][interface]()
                except Exception as error:  # one fault should not cost the other rows their minutes
                    failed.append(f"{name}, {interface}")
                    print(f"{failed[-1]} FAILED: {error!r}", flush=True)
                    continue
                if figures.get("flops"):
                    figures["matrix_share"] = figures["flops"] / figures["seconds"] / machine["matrix_rate"]
                print(
                    f"{time.monotonic() - started:4.0f} s  {name}, {interface}: {tables.cell(figures)}",
                    flush=True,
                )
                with whole_file(output) as draft:
                    draft.write_text(json.dumps(results, indent=1) + "\n")
    if args.output:
        print(*tables.make(results).values(), sep="\n")
    else:
        PAGE.write_text(tables.fill(PAGE.read_text(), tables.make(results)))
    print(f"{time.monotonic() - started:.0f} s in all." + "".join(f"\nFailed: {name}" for name in failed))
    return bool(failed)


if __name__ == "__main__":
    raise SystemExit(main())
