"""Bland-Altman plots."""

import pandas as pd
from matplotlib.figure import Figure

TITLES = {
    "edv_ml": ("End-diastolic volume", "mL"),
    "esv_ml": ("End-systolic volume", "mL"),
    "stroke_volume_ml": ("Stroke volume", "mL"),
    "mass_g": ("Mass", "g"),
    "ejection_fraction": ("Ejection fraction", "%"),
    "volume_ml": ("Volume", "mL"),
    "area_mm2": ("Area", "mm\N{SUPERSCRIPT TWO}"),
}


def bland_altman(observed: pd.DataFrame, agreement: pd.DataFrame) -> Figure:
    """A panel for each size of each structure that one method shares with the truth. It needs no display."""
    panels = []
    for structure, rows in agreement.assign(structure=agreement.get("structure", "")).groupby(
        "structure", sort=False
    ):
        limits = rows.set_index("measure")
        hidden = ["stroke_volume_ml", *["volume_ml"] * _phases(limits)]
        panels += [
            (structure, name, limits.loc[name])
            for name in TITLES
            if name in limits.index and name not in hidden
        ]
    across = len(panels) if len(panels) <= 4 else 4
    down = -(-len(panels) // across)
    figure = Figure(figsize=(max(2.4 * across, 3.2), 2.4 * down), layout="constrained")
    for number, (structure, name, row) in enumerate(panels, 1):
        ax, (title, unit) = figure.add_subplot(down, across, number), TITLES[name]
        title = f"{structure}: {title.lower()}" if structure else title
        pairs = observed[(observed["measure"] == name) & (observed["structure"] == structure)]
        ax.axhline(0, color="0.8", linewidth=0.6)
        ax.axhspan(row["low"], row["high"], color="#D55E00", alpha=0.15, linewidth=0)
        for level, style in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
            ax.axhline(row[level], color="#D55E00", linestyle=style, linewidth=0.9)
        middle, gap = (pairs["value"] + pairs["truth"]) / 2, pairs["value"] - pairs["truth"]
        ax.scatter(middle, gap, s=10, color="#0072B2", alpha=0.75, linewidths=0, zorder=3)
        count = f"{row['patients']} patients" + f", {row['missing']} missing" * bool(row["missing"])
        reach = f"\nlimits {row['lower_limit']:+.1f} to {row['upper_limit']:+.1f}" * bool(row["patients"] > 1)
        ax.set_title(f"{title}\n{count}, bias {row['bias']:+.1f}{reach}", size=7.5, parse_math=False)
        ax.set_xlabel(f"Mean of mask and truth, {unit}", size=7.5)
        ax.set_ylabel(f"Mask minus truth, {'points' if unit == '%' else unit}", size=7.5)
        ax.tick_params(labelsize=7, length=2)
        ax.margins(0.08)
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def _phases(limits: pd.DataFrame) -> bool:
    """Whether every patient's volumes are already shown phase by phase."""
    counts = limits["patients"]
    return bool(max(counts.get("edv_ml", -1), counts.get("mass_g", -1)) >= counts.get("volume_ml", 0))
