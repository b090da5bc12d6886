"""`morphlab reproduce`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from ..errors import InputError

if TYPE_CHECKING:
    from ..reproduce.record import Record

DEFAULT_OUT = Path("reports", "runs")
SHOWN = 12  # moved metrics printed for a notebook; the index lists them all


class PairedParameters(TyperCommand):
    """Makes -p take two values. Typer has no annotation for a list of pairs."""

    def parse_args(self, context: Any, args: list[str]) -> list[str]:
        joined, rest = [], iter(args)
        for word in rest:
            joined.append(word)
            if word in ("-p", "--parameter"):
                name = next(rest, "")
                value = next(rest, None)
                if value is None or "=" in name:
                    raise InputError(f"write -p NAME VALUE as three words, not -p {name}")
                joined.append(f"{name}={value}")
        return super().parse_args(context, joined)


def reproduce(
    notebooks: Annotated[
        list[str] | None,
        typer.Argument(help="Names, or .ipynb files. By default every figure and validation notebook."),
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="builtin (the default) or public. Repeat for both."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Results go to DIR/KIND/NOTEBOOK/.")] = DEFAULT_OUT,
    parameters: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", metavar="NAME VALUE", help="Set a parameter. May be repeated."),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Fail if a metric has left its baseline.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Make this run's metrics the baselines.")] = False,
    publish: Annotated[bool, typer.Option("--publish", help="Update the checkout's reports/.")] = False,
    baselines: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep baselines here, in place of morphlab's own.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Notebooks to run at once.")] = min(os.cpu_count() or 1, 4),
    timeout: Annotated[float, typer.Option(min=0, help="Seconds allowed for each notebook.")] = 1800,
    list_: Annotated[bool, typer.Option("--list", help="Show the notebooks and their parameters.")] = False,
) -> None:
    """Run the notebooks that reproduce the papers' figures and tables."""
    from ..data.case import check_kind
    from ..data.registry import shipped
    from ..reproduce import baselines as stored
    from ..reproduce import notebooks as shelf
    from ..reproduce import pages, runner
    from ..reproduce.record import make_run_folder

    chosen = shelf.select(notebooks or (list(shelf.available()) if list_ else []))
    if list_:
        for notebook in chosen:
            own = (f"{k}={v!r}" for k, v in notebook.defaults.items() if k not in shelf.RESERVED)
            print(f"{notebook.name}: {notebook.title}\n    {', '.join(own)}".rstrip())
        return
    kinds = [check_kind(kind) for kind in dict.fromkeys(data or ["builtin"])]
    values = shelf.assign(chosen, dict(pair.partition("=")[::2] for pair in parameters or []))
    if parameters and (accept or publish):
        raise InputError("baselines and reports/ are for the default parameters; leave out -p")
    if publish or (accept and baselines is None):
        if not shipped("pyproject.toml").exists():
            raise InputError(
                "only a checkout has reports/ to update; give --accept a folder with --baselines"
            )
        if foreign := [
            n.path for n in chosen if shipped("notebooks").resolve() not in n.path.resolve().parents
        ]:
            raise InputError(f"{foreign[0]} is not in notebooks/; give --accept a folder with --baselines")
    out, baselines = out.expanduser(), (baselines or shipped("reports") / "baselines").expanduser()
    pages.check_out(out)
    if out == DEFAULT_OUT:
        make_run_folder(out)
    if "public" in kinds and not os.environ.get("MORPHLAB_DATA"):
        _show_licences()

    records: list[Record] = []
    for kind in kinds:
        print(f"Running {len(chosen)} notebook{'s' * (len(chosen) > 1)} on {kind} data", flush=True)
        finished = runner.run(chosen, values, data=kind, out=out, jobs=jobs, timeout=timeout)
        for count, record in enumerate(finished, 1):
            if check and not record.error:
                record.moved = stored.moved(record, baselines)
                record.save(out / kind / record.name)
            if accept and not record.error:
                stored.accept(record, baselines)
            print(f"[{count}/{len(chosen)}]", "\n    ".join(_lines(record, len(chosen) == 1)), flush=True)
            records.append(record)
    print(f"Open {pages.write_index(out)}")
    if publish:
        pages.publish([record for record in records if not record.error], out, shipped("reports"))
    if bad := [f"{record.name} ({record.data})" for record in records if record.error or record.moved]:
        raise InputError(f"{len(bad)} of {len(records)} runs did not pass: {', '.join(bad)}")


def _show_licences() -> None:
    import pooch

    from ..data import datasets

    print(
        f"Files that the notebooks need will be downloaded to {pooch.os_cache('morphlab')}. Their licences:"
    )
    for name, dataset in datasets().items():
        print(f"    {name}: {dataset.licence}")


def _lines(record: Record, claims: bool) -> Iterator[str]:
    from ..reproduce.record import verdict

    state = "FAILED" if record.error else "MOVED" if record.moved else "ok"
    matched = f", {len(record.metrics)} metrics match the baseline" if record.moved == [] else ""
    yield f"{record.name}: {state}, {record.seconds:.0f} s{matched}"
    if record.error:
        yield record.error
    yield from (record.moved or [])[:SHOWN]
    if len(record.moved or []) > SHOWN:
        yield "and more, which the index lists"
    for claim in record.claims if claims else []:
        yield f"{claim['claim']}\n      {verdict(claim['holds'])}. {claim['evidence']}"
