"""The committed metrics that `morphlab reproduce --check` compares a run with."""

import json
from pathlib import Path

from .record import VERSION, Record, read_json, write_text


def _place(record: Record, baselines: Path) -> Path:
    return baselines / record.data / f"{record.name}.json"


def moved(record: Record, baselines: Path) -> list[str]:
    """A line for each metric that is missing, new, or farther from its baseline than the baseline allows."""
    if not _place(record, baselines).exists():
        return [f"there is no baseline for {record.data} data; write one with --accept"]
    before, now = read_json(_place(record, baselines))["metrics"], record.metrics
    lines = [f"{name} is no longer reported" for name in before if name not in now]
    lines += [f"{name} is new, and has no baseline" for name in now if name not in before]
    for name in (name for name in before if name in now):
        old, new, tolerance = before[name]["value"], now[name]["value"], before[name]["tolerance"]
        if old != new and (old is None or new is None or abs(new - old) > tolerance):
            was, is_ = ("not finite" if value is None else f"{value:.4g}" for value in (old, new))
            lines.append(f"{name} moved from {was} to {is_} (tolerance {tolerance:.3g})")
    return lines


def accept(record: Record, baselines: Path) -> None:
    """Make this run the baseline. Each metric has one line, so that a diff shows what moved."""
    lines = ",\n".join(
        f" {json.dumps(name)}: {json.dumps(metric)}" for name, metric in record.metrics.items()
    )
    write_text(f'{{"version": {VERSION}, "metrics": {{\n{lines}\n}}}}\n', _place(record, baselines))
