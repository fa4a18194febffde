"""The plots of verification. Each system has its own colour, line and marker, the same in all of them."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from pyframe.comparison.outcomes import System
from pyframe.comparison.report import Plot
from pyframe.comparison.table import Table
from pyframe.comparison.trials import PROTOCOLS
from pyframe.estimators import metrics

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
#: Their counts share no factor with that of the colours, so combinations do not repeat.
_LINE_STYLES, _MARKERS = ("-", "--", "-.", ":"), "os^Dv<>PX"
#: The usual ticks of a DET plot (Martin et al., 1997).
_TICK_PERCENTS = (0.2, 1, 2, 5, 10, 20, 40, 60, 80)
#: Rates that lie about evenly on the probit scale. A curve is drawn through these alone, which keeps its file small.
_CURVE_RATES = 1 / (1 + np.exp(np.linspace(-7, 7, 150)))
#: A rate of 0 or 1 is drawn this far from it, outside the axes.
_MIN_RATE = 1e-4
#: In inches: the width of two columns, and the height of a line of a legend.
_WIDE_SIZE, _LEGEND_LINE_HEIGHT = (10.0, 3.4), 0.2

type _Styles = Mapping[str, Mapping[str, Any]]


def build_plots(systems: Sequence[System], tables: Mapping[str, Table]) -> dict[str, Plot]:
    """Return the DET curves of `systems` at their first seed, and plots of the phones and attributes in `tables`."""
    styles = {system.name: _choose_style(index, system.is_floor) for index, system in enumerate(systems)}
    det_plots, wide_plots, phone_rows = {}, {}, tables["phones"].to_records()
    for protocol, description in PROTOCOLS.items():
        entered = [system for system in systems if protocol in system.protocols and _has_both_classes(system, protocol)]
        if entered:
            title = f"DET curves: {description}"
            size = 4.8, 4.4 + _LEGEND_LINE_HEIGHT * len(entered)
            det_plots[f"det-{protocol}"] = Plot(title, partial(_draw_det, title, entered, protocol, styles), size)
        eers: dict[str, dict[str, float]] = {}
        for row in phone_rows:
            if row["protocol"] == protocol and row["EER"] is not None:
                eers.setdefault(row["scorer"], {})[row["phone"]] = row["EER"]
        if eers:
            title = f"Each phone: {description}"
            wide_plots[f"phones-{protocol}"] = Plot(title, partial(_draw_phones, title, eers, styles), _WIDE_SIZE)
    errors: dict[str, list[float | None]] = {}
    for row in tables["attributes"].to_records():  # the first experiment's
        if row["error"] is not None:
            errors.setdefault(row["attribute"], [row["error"], row["error_low"], row["error_high"]])
    if errors:
        title = "Attribute detectors"
        wide_plots["attributes"] = Plot(title, partial(_draw_attributes, title, errors), _WIDE_SIZE)
    return det_plots | wide_plots


def _has_both_classes(system: System, protocol: str) -> bool:
    labels = system.outcomes[0].labels
    return bool(
        labels.is_correct[labels.protocols[protocol]].any() and labels.is_wrong[labels.protocols[protocol]].any()
    )


def _draw_det(title: str, systems: Sequence[System], protocol: str, styles: _Styles, figure: Figure) -> None:
    """Draw FR against FA on probit scales, with a marker at each system's own threshold and the legend below."""
    height = figure.get_figheight()
    bottom = (0.55 + _LEGEND_LINE_HEIGHT * len(systems)) / height
    axes = _create_axes(figure, title, (0.12, bottom, 0.85, 1 - bottom - 0.35 / height))
    ticks = _compute_probit(np.array(_TICK_PERCENTS) / 100)
    axes.plot(ticks, ticks, color="#ddd", linewidth=0.6)
    lines = []
    for system in systems:
        labels, output = system.outcomes[0].labels, system.outcomes[0].output
        is_used = labels.protocols[protocol] & (labels.is_correct | labels.is_wrong)
        is_correct, accepted = labels.is_correct[is_used], output.accepted[is_used]
        fa, fr = metrics.compute_det_curve(is_correct, output.score[is_used])
        nearest = np.r_[np.searchsorted(fr, _CURVE_RATES), np.searchsorted(-fa, -_CURVE_RATES)]
        indices = np.unique(nearest.clip(0, len(fa) - 1))
        # A NaN breaks the line between the curve and the marker.
        x = _compute_probit(np.r_[fa[indices], np.nan, accepted[~is_correct].mean()])
        y = _compute_probit(np.r_[fr[indices], np.nan, 1 - accepted[is_correct].mean()])
        lines += axes.plot(x, y, markevery=[len(x) - 1], linewidth=1.3, **styles[system.name])
    tick_labels = list(map(str, _TICK_PERCENTS))
    axes.set(xticks=ticks, yticks=ticks, xticklabels=tick_labels, yticklabels=tick_labels)
    axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], xlabel="false acceptance (%)", ylabel="false rejection (%)")
    figure.legend(lines, [system.name for system in systems], loc="lower left", frameon=False, handlelength=3)


def _draw_phones(title: str, eers: Mapping[str, Mapping[str, float]], styles: _Styles, figure: Figure) -> None:
    """Draw each system's EER for each phone, from the phone that is easiest on average to the hardest."""
    axes = _create_axes(figure, title, (0.055, 0.12, 0.935, 0.78))
    phones = np.array(sorted({phone for values in eers.values() for phone in values}))
    percents = 100 * np.array([[values.get(phone, np.nan) for phone in phones] for values in eers.values()])
    order = np.argsort(np.nanmean(percents, axis=0), kind="stable")
    lines = []
    for name, row in zip(eers, percents, strict=True):
        lines += axes.plot(row[order], markersize=4.5, alpha=0.85, **{**styles[name], "linestyle": ""})
    _label_categories(axes, phones[order].tolist(), fontsize=8)
    axes.set(ylim=0, ylabel="equal error rate (%)")
    axes.legend(lines, list(eers), loc="upper left", ncols=min(len(eers), 4))


def _draw_attributes(title: str, errors: Mapping[str, Sequence[Any]], figure: Figure) -> None:
    """Draw the frame error of each attribute, with its interval."""
    axes = _create_axes(figure, title, (0.055, 0.26, 0.935, 0.64))
    names = sorted(errors, key=lambda name: errors[name][0])
    value, low, high = 100 * np.array([errors[name] for name in names], float).T
    axes.vlines(range(len(names)), 0, value, color=_COLOURS[5], linewidth=14)
    axes.vlines(range(len(names)), low, high, color="black", linewidth=1)
    _label_categories(axes, names, rotation=45, horizontalalignment="right", rotation_mode="anchor")
    axes.set(ylim=0, ylabel="frame error (%)")


def _create_axes(figure: Figure, title: str, box: tuple[float, float, float, float]) -> Axes:
    axes = figure.add_axes(box, axisbelow=True)
    figure.text(box[0], box[1] + box[3] + 0.025, title, fontsize=10)
    axes.grid(color="#e8e8e8")
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _label_categories(axes: Axes, names: Sequence[str], **style: Any) -> None:
    """Write `names` below the axes as plain text, which is drawn several times as fast as ticks are."""
    axes.set(xticks=[], xlim=(-0.7, len(names) - 0.3))
    style = {"horizontalalignment": "center", "verticalalignment": "top"} | style
    for index, name in enumerate(names):
        axes.text(index, -0.03, name, transform=axes.get_xaxis_transform(), **style)


def _choose_style(index: int, is_floor: bool) -> dict[str, Any]:
    choices = {"color": ("#999",) if is_floor else _COLOURS, "linestyle": _LINE_STYLES, "marker": _MARKERS}
    return {name: options[index % len(options)] for name, options in choices.items()}


def _compute_probit(rates: np.ndarray) -> np.ndarray:
    clipped = rates.clip(_MIN_RATE, 1 - _MIN_RATE)
    return np.array([np.nan if np.isnan(rate) else NormalDist().inv_cdf(rate) for rate in clipped])
