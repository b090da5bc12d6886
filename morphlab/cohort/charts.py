"""Bland-Altman plots."""

import pandas as pd
from matplotlib.figure import Figure

TITLES = {
    "edv_ml": ("End-diastolic volume", "mL"),
    "esv_ml": ("End-systolic volume", "mL"),
    "ejection_fraction": ("Ejection fraction", "%"),
    "volume_ml": ("Volume", "mL"),
    "area_mm2": ("Area", "mm\N{SUPERSCRIPT TWO}"),
}


def bland_altman(observed: pd.DataFrame, agreement: pd.DataFrame) -> Figure:
    """A panel for each size that one method shares with the truth. It needs no pyplot, and so no display."""
    limits = agreement.set_index("measure")
    shown = [
        name for name in TITLES if name in limits.index and not (name == "volume_ml" and _phases(limits))
    ]
    figure = Figure(figsize=(max(2.4 * len(shown), 3.2), 2.4), layout="constrained")
    for ax, name in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        (title, unit), row = TITLES[name], limits.loc[name]
        pairs = observed[observed["measure"] == name]
        ax.axhline(0, color="0.8", linewidth=0.6)
        ax.axhspan(row["low"], row["high"], color="#D55E00", alpha=0.15, linewidth=0)
        for level, style in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
            ax.axhline(row[level], color="#D55E00", linestyle=style, linewidth=0.9)
        middle, gap = (pairs["value"] + pairs["truth"]) / 2, pairs["value"] - pairs["truth"]
        ax.scatter(middle, gap, s=10, color="#0072B2", alpha=0.75, linewidths=0, zorder=3)
        count = f"{row['patients']} patients" + f", {row['missing']} missing" * bool(row["missing"])
        reach = f"\nlimits {row['lower_limit']:+.1f} to {row['upper_limit']:+.1f}" * bool(row["patients"] > 1)
        ax.set_title(f"{title}\n{count}, bias {row['bias']:+.1f}{reach}", size=7.5)
        ax.set_xlabel(f"Mean of mask and truth, {unit}", size=7.5)
        ax.set_ylabel(f"Mask minus truth, {'points' if unit == '%' else unit}", size=7.5)
        ax.tick_params(labelsize=7, length=2)
        ax.margins(0.08)
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def _phases(limits: pd.DataFrame) -> bool:
    """Whether every patient's volumes are already shown phase by phase."""
    return (
        "edv_ml" in limits.index and limits.loc["edv_ml", "patients"] >= limits.loc["volume_ml", "patients"]
    )
