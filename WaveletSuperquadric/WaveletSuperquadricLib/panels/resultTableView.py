"""The table of a result: a row for each structure, with its sides, asymmetry and quality."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import qt
from slicer.i18n import tr as _

from waveletshape.structures import StructureId

from ..logic.result import Result, ResultSide
from ..logic.resultTable import groupSides, measureAsymmetry
from ..widgets.controls import formatPlainToolTip
from .qualityText import describeDetails, summarizeQuality
from .section import CellAnnotation

_COLUMN_BY_SIDE = {"left": 1, "unpaired": 1, "right": 2}
_ASYMMETRY_COLUMN, _QUALITY_COLUMN, _COLUMN_COUNT = 3, 4, 5
_MAX_VISIBLE_ROW_COUNT = 8
_SWATCH_SIZE_PIXELS = 10

type Annotations = Mapping[StructureId, Sequence[CellAnnotation]]


class _Cell(NamedTuple):
    text: str = ""
    toolTip: str = ""
    color: tuple[int, int, int] | None = None


class ResultTableView:
    """Calls `onClicked` with the clicked row's structure, and the clicked side's ID or None."""

    def __init__(self, onClicked: Callable[[str, StructureId | None], object]) -> None:
        self.widget = table = qt.QTableWidget(0, _COLUMN_COUNT)
        self._rows: list[list[_Cell]] = []
        self._rowSides: list[list[ResultSide]] = []
        self._rowsByName: dict[str, tuple[object, list[list[_Cell]]]] = {}
        self._onClicked = onClicked
        table.objectName = "results"
        headers = (
            (
                _("Structure"),
                _("Click a cell to go there. A volume's cell also directs the points."),
            ),
            (_("Left mL"), _("The volume on the patient's left.")),
            (_("Right mL"), _("The volume on the patient's right.")),
            (_("Asymmetry"), _("Right minus left, over their mean, with its 90% interval.")),
            (_("Outline"), _("Whether the outline is reliable. It says nothing of the patient.")),
        )
        for column, (text, toolTip) in enumerate(headers):
            table.setHorizontalHeaderItem(column, item := qt.QTableWidgetItem(text))
            item.setToolTip(toolTip)
        header, rowHeader = table.horizontalHeader(), table.verticalHeader()
        header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        header.stretchLastSection, header.highlightSections = True, False
        rowHeader.visible, rowHeader.minimumSectionSize = False, 1
        rowHeader.defaultSectionSize = table.fontMetrics().height() + 3
        table.wordWrap = False
        table.setHorizontalScrollBarPolicy(qt.Qt.ScrollBarAlwaysOff)
        table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
        table.connect("cellClicked(int,int)", self._handleCellClicked)
        table.connect("cellActivated(int,int)", self._handleCellClicked)

    def showResult(self, result: Result | None, annotations: Annotations) -> None:
        """Show `result`, with `annotations` after its volumes. None hides the table."""
        rows, self._rowSides = [], []
        groups = groupSides(result) if result else {}
        for name, sides in groups.items():
            # A drag refreshes the table at each mouse move, and changes few of its rows.
            version = [(side, side.version, annotations.get(side.structureId)) for side in sides]
            cachedVersion, structureRows = self._rowsByName.get(name, (None, []))
            if version != cachedVersion:
                structureRows = [_createStructureRow(name, sides, annotations)]
                if len(groups) <= _MAX_VISIBLE_ROW_COUNT // 2:
                    structureRows += _createPartRows(sides)
                self._rowsByName[name] = version, structureRows
            rows += structureRows
            self._rowSides += [sides] * len(structureRows)
        self.widget.visible = bool(rows)
        if rows != self._rows:
            self._fillTable(rows)

    def selectCell(self, structure: str | None, structureId: StructureId | None) -> None:
        """Highlight the volume of `structureId`, or else the name `structure`, or else nothing."""
        names = [sides[0].structure for sides in self._rowSides]
        if structure in names:
            column = _COLUMN_BY_SIDE[structureId.side] if structureId else 0
            self.widget.setCurrentCell(names.index(structure), column)
        else:
            self.widget.clearSelection()

    def _fillTable(self, rows: list[list[_Cell]]) -> None:
        table, previousCells = self.widget, _indexCells(self._rows)
        self._rows = rows
        table.clearSpans()
        table.rowCount = len(self._rows)
        for rowIndex, cells in enumerate(self._rows):
            for column, cell in enumerate(cells):
                if cell == previousCells.get((rowIndex, column)):
                    continue
                item = qt.QTableWidgetItem(cell.text)
                item.setToolTip(formatPlainToolTip(cell.toolTip))
                if 0 < column < _QUALITY_COLUMN:
                    item.setTextAlignment(int(qt.Qt.AlignCenter))
                if cell.color:
                    swatch = qt.QPixmap(_SWATCH_SIZE_PIXELS, _SWATCH_SIZE_PIXELS)
                    swatch.fill(qt.QColor(*cell.color))
                    item.setIcon(qt.QIcon(swatch))
                table.setItem(rowIndex, column, item)
            if self._rowSides[rowIndex][0].side == "unpaired":
                table.setSpan(rowIndex, 1, 1, 2)
        rowCount = min(len(self._rows), _MAX_VISIBLE_ROW_COUNT)
        height = rowCount * table.verticalHeader().defaultSectionSize + 2 * table.frameWidth
        table.setFixedHeight(height + table.horizontalHeader().sizeHint.height())

    def _handleCellClicked(self, rowIndex: int, column: int) -> None:
        sides = self._rowSides[rowIndex]
        ids = (side.structureId for side in sides if _COLUMN_BY_SIDE[side.side] == column)
        self._onClicked(sides[0].structure, next(ids, None))


def _indexCells(rows: Sequence[Sequence[_Cell]]) -> dict[tuple[int, int], _Cell]:
    return {(i, j): cell for i, cells in enumerate(rows) for j, cell in enumerate(cells)}


def _createStructureRow(
    name: str, sides: Sequence[ResultSide], annotations: Annotations
) -> list[_Cell]:
    cells, hasOneColor = [_Cell()] * _COLUMN_COUNT, len({side.color for side in sides}) == 1
    cells[0] = _Cell(name[:1].upper() + name[1:], color=sides[0].color if hasOneColor else None)
    for side in sides:
        volumeMm3, notes = side.volumeMm3, annotations.get(side.structureId, ())
        texts = [_formatVolume(volumeMm3), *(note.text for note in notes if volumeMm3)]
        toolTip = "\n".join([describeDetails(side), *(note.toolTip for note in notes)])
        color = None if hasOneColor else side.color
        cells[_COLUMN_BY_SIDE[side.side]] = _Cell(" ".join(texts).strip(), toolTip.strip(), color)
    if asymmetry := measureAsymmetry(sides):
        text = f"{round(asymmetry.percent):+d}"
        if (halfWidth := asymmetry.halfWidthPercent) is not None:
            text += f" \N{PLUS-MINUS SIGN} {halfWidth:.0f}"
        toolTip = _("Right minus left: {percent:+.1f}% of their mean, with its 90% interval.")
        cells[_ASYMMETRY_COLUMN] = _Cell(f"{text}%", toolTip.format(percent=asymmetry.percent))
    cells[_QUALITY_COLUMN] = _Cell(*summarizeQuality(sides))
    return cells


def _createPartRows(sides: Sequence[ResultSide]) -> list[list[_Cell]]:
    rows: dict[str, list[_Cell]] = {}
    for side in sides:
        for name, volumeMm3 in side.partVolumesMm3.items():
            cells = rows.setdefault(name, [_Cell(f"    {name}"), *[_Cell()] * (_COLUMN_COUNT - 1)])
            cells[_COLUMN_BY_SIDE[side.side]] = _Cell(_formatVolume(volumeMm3))
    return list(rows.values())


def _formatVolume(volumeMm3: float | None) -> str:
    return "-" if volumeMm3 is None else f"{volumeMm3 / 1000:.2f}"
