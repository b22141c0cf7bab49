"""The spectra and the error by mode count, as Slicer plots of table nodes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import slicer

from warplets.method.analysis import Analysis
from warplets.reports.canvas import GREEN, RED, Color
from warplets.reports.figures import get_spectra
from waveletshape.core.arrays import Array
from waveletshape.core.errors import InputError
from WaveletSuperquadricLib.mrml.nodes import Node

from .ownership import ensureOwnedNode


class _ChartStyle(NamedTuple):
    title: str
    xTitle: str
    yTitle: str
    firstMode: int
    logScale: bool


_STYLE_BY_KIND = {
    "spectra": _ChartStyle("Variance of each mode", "mode", "variance", 1, logScale=True),
    "errors": _ChartStyle("Error against modes", "modes used", "RMS error (mm)", 0, logScale=False),
}


def updateChart(curveNode: Node, kind: str, analysis: Analysis) -> Node:
    """Add or update the chart node of `curveNode` with the "spectra" or "errors" of `analysis`.

    `kind` selects which.
    """
    if kind not in _STYLE_BY_KIND:
        raise InputError(f"kind must be {' or '.join(_STYLE_BY_KIND)}; got {kind!r}.")
    style = _STYLE_BY_KIND[kind]
    chartNode = ensureOwnedNode(curveNode, _formatRole(kind), "vtkMRMLPlotChartNode", kind)
    columns: Mapping[str, Array] = {"error": analysis.rms_by_mode_count}
    if kind == "spectra":  # a logarithmic axis cannot show 0
        columns = {name: values.clip(1e-9) for name, values in get_spectra(analysis).items()}
    with slicer.util.NodeModify(chartNode):
        _configureChart(chartNode, style, columns)
        for (name, values), color in zip(columns.items(), (GREEN, RED), strict=False):
            seriesId = _updateSeries(curveNode, style, name, values, color).GetID()
            if not chartNode.HasPlotSeriesNodeID(seriesId):
                chartNode.AddAndObservePlotSeriesNodeID(seriesId)
    chartNode.Modified()
    return chartNode


def updateExistingCharts(curveNode: Node, analysis: Analysis) -> None:
    """Update every chart that `curveNode` already has with `analysis`."""
    for kind in _STYLE_BY_KIND:
        if curveNode.GetNodeReference(_formatRole(kind)):
            updateChart(curveNode, kind, analysis)


def _configureChart(chartNode: Node, style: _ChartStyle, columns: Mapping[str, Array]) -> None:
    chartNode.SetTitle(style.title)
    chartNode.SetXAxisTitle(style.xTitle)
    chartNode.SetYAxisTitle(style.yTitle)
    chartNode.SetYAxisLogScale(style.logScale)
    # A plot view computes its automatic ranges only once, so they are set with every update.
    chartNode.SetXAxisRangeAuto(False)
    chartNode.SetYAxisRangeAuto(False)
    rowCount, values = max(map(len, columns.values())), np.concatenate([*columns.values()])
    chartNode.SetXAxisRange(style.firstMode - 0.5, style.firstMode + rowCount - 0.5)
    maximum = max(values.max(initial=0), 1e-6)
    chartNode.SetYAxisRange(
        (values.min(initial=maximum) / 2, 2 * maximum) if style.logScale else (0, 1.1 * maximum)
    )
    chartNode.SetLegendVisibility(len(columns) > 1)


def _updateSeries(
    curveNode: Node, style: _ChartStyle, name: str, values: Array, color: Color
) -> Node:
    tableNode = ensureOwnedNode(curveNode, _formatRole(name), "vtkMRMLTableNode", f"{name} table")
    rows = np.column_stack([style.firstMode + np.arange(len(values)), values])
    rows = rows.repeat(2, axis=0) if len(rows) == 1 else rows  # VTK rejects a single point
    seriesRole = _formatRole(f"{name}Series")
    seriesNode = ensureOwnedNode(curveNode, seriesRole, "vtkMRMLPlotSeriesNode", name)
    seriesNode.SetPlotType(seriesNode.PlotTypeScatter)
    with slicer.util.NodeModify(tableNode):  # a plot must not read a partly filled table
        slicer.util.updateTableFromArray(tableNode, rows, [style.xTitle, name])
    seriesNode.SetColor([channel / 255 for channel in color])
    seriesNode.SetAndObserveTableNodeID(tableNode.GetID())
    seriesNode.SetXColumnName(style.xTitle)
    seriesNode.SetYColumnName(name)
    return seriesNode


def _formatRole(name: str) -> str:
    return f"warpletPlot{name[0].upper()}{name[1:]}"
